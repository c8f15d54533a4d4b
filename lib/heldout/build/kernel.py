"""The Jupyter kernel that a build's notebooks share, so that libraries are imported once."""

import subprocess
import sys
from typing import Self

from jupyter_client import KernelManager
from jupyter_client.kernelspec import KernelSpecManager


def _new_manager() -> KernelManager:
    # Not a kernel named python3 from elsewhere: heldout is installed for this interpreter.
    ours = KernelSpecManager(kernel_dirs=[])
    # By default a kernel that lingers after its work is waited for, for seconds.
    return KernelManager(kernel_spec_manager=ours, shutdown_wait_time=0.6)


class Kernel:
    """Starts on entry, and imports the library while the build reads its data."""

    def __init__(self) -> None:
        self._manager = _new_manager()
        self._used = False

    def __enter__(self) -> Self:
        self._start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def running(self) -> KernelManager:
        self._start()
        self._used = True
        return self._manager

    def _start(self) -> None:
        if not self._manager.has_kernel:
            lines = [
                # Progress bars ask this of the stream, and papermill passes it on to ours.
                f"import sys; sys.stderr.isatty = lambda: {sys.stderr.isatty()}",
                "import heldout.report.chapter, heldout.evaluation.classify",
            ]
            quiet = ["--log-level=CRITICAL", "--HistoryManager.enabled=False"]
            start = [f"--InteractiveShellApp.exec_lines={line}" for line in lines]
            # A notebook's output and errors come as messages. Stopping signals the kernel and its
            # workers, and what they print then is not the user's concern.
            self._manager.start_kernel(extra_arguments=quiet + start, stderr=subprocess.DEVNULL)

    def stop(self) -> None:
        """With its workers. The next notebook gets a new kernel."""
        if self._manager.has_kernel:
            self._manager.shutdown_kernel(now=not self._used)
            self._manager = _new_manager()
