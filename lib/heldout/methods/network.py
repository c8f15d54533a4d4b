"""The recipe of the self-supervised network. It imports no compiler, so cached runs stay quick."""

from dataclasses import dataclass, replace
from typing import Self

from heldout.errors import HeldOutError


@dataclass(frozen=True)
class Network:
    """A masked autoencoder, then a linear head on its encoder."""

    widths: tuple[int, int] = (32, 16)
    mask_share: float = 0.15
    pretrain_epochs: int = 50
    pretrain_batch: int = 256
    pretrain_rate: float = 1e-3
    # Folds beyond this many share a pretraining that left out all of their held-out rows.
    pretrain_groups: int = 20
    freeze: bool = True
    epochs: int = 60
    batch: int = 64
    rate: float = 5e-4
    seed: int = 42
    device: str = "cpu"

    def __post_init__(self) -> None:
        if self.device != "cpu":
            raise HeldOutError('The network runs on the CPU only: set device = "cpu".')

    def from_scratch(self) -> Self:
        return replace(self, pretrain_epochs=0, freeze=False)

    def for_pretraining(self) -> Self:
        """Without the settings that come later, so that variants share one cached pretraining."""
        return replace(self, pretrain_groups=0, freeze=True, epochs=0, batch=0, rate=0)
