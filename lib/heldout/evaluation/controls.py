"""Worlds for positive controls: one with an effect planted for a method, and one with none."""

from typing import Literal

from heldout.evaluation.loaded import LoadedStudy
from heldout.study import Simulator, Study

# The world in which pretraining can matter, and what the ssl chapter changes to run there.
SSL_WORLD: dict[str, dict[str, int]] = {
    "sizes": {"days": 120, "rows": 15_000, "labelled": 2000, "positives": 1000},
    "params": {"rows_per_label": 150},
}


def control_worlds(
    method: Literal["pooling", "zero_shot", "ssl"], seed: int, seeds: int = 3, **sizes: int
) -> dict[str, LoadedStudy]:
    """`sizes` are simulator settings. The label rule and the tail are the defaults."""
    worlds = {}
    for title, world in (("Effect planted", method), ("Nothing planted", "null")):
        simulator = Simulator.model_validate(sizes | {"world": world})
        study = Study(name="control", title=title, seed=seed, seeds=seeds, simulator=simulator)
        worlds[title] = LoadedStudy.read(study)
    return worlds
