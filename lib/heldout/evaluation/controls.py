"""Worlds for positive controls: one with an effect planted for a method, and one with none."""

from dataclasses import dataclass
from typing import Literal

from heldout.evaluation.bootstrap import Bootstrap
from heldout.panel.build import build_panel
from heldout.panel.table import Panel
from heldout.sources.inputs import Inputs, read_inputs
from heldout.study import Simulator, Study


@dataclass(frozen=True)
class World:
    study: Study
    inputs: Inputs
    panel: Panel
    bootstrap: Bootstrap


def control_worlds(
    method: Literal["pooling", "zero_shot", "ssl"], seed: int, **sizes: int
) -> dict[str, World]:
    """`sizes` are simulator settings. The label rule and the tail are the defaults."""
    worlds = {}
    for title, world in (("Effect planted", method), ("Nothing planted", "null")):
        simulator = Simulator.model_validate(sizes | {"world": world})
        study = Study(name="control", title=title, seed=seed, simulator=simulator)
        inputs = read_inputs(study)
        panel = build_panel(inputs, study.rule)
        worlds[title] = World(study, inputs, panel, Bootstrap(panel.countries, seed))
    return worlds
