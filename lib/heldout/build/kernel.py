"""The kernel that a chapter runs in, which stops quickly and prints nothing as it does."""

import atexit
import threading
from typing import Any

from ipykernel.ipkernel import IPythonKernel
from jupyter_client import AsyncKernelManager
from jupyter_client.kernelspec import KernelSpecManager


class Kernel(IPythonKernel):
    def do_shutdown(self, restart: bool) -> Any:
        # At exit, ipykernel closes sockets that this thread may still be writing to.
        atexit.register(threading.current_thread().join, 10)
        return super().do_shutdown(restart)

    def _process_children(self) -> list[Any]:
        """None to end by force. joblib's helpers outwait that, and stop when Python does."""
        return []


class KernelManager(AsyncKernelManager):
    def __init__(self, **options: Any) -> None:
        # Not a kernel named python3 from elsewhere: heldout is installed for this interpreter.
        ours = KernelSpecManager(kernel_dirs=[])
        super().__init__(kernel_spec_manager=ours, shutdown_wait_time=10, **options)

    async def _async_interrupt_kernel(self) -> None:
        """Jupyter interrupts even an idle kernel before stopping it, which prints a traceback."""
