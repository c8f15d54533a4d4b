"""What helps an internet-censorship classifier in countries it has never seen?"""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from heldout.interface import compare, compare_detector, load

__all__ = ["compare", "compare_detector", "load"]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `heldout --help` is instant.
    if name not in __all__:
        raise AttributeError(f"module 'heldout' has no attribute {name!r}")
    from heldout import interface

    return getattr(interface, name)
