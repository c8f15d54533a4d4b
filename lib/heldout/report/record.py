"""A chapter's result in the making: what was run, on what, and what came out."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from heldout.evaluation.loaded import LoadedStudy
from heldout.files import write_whole
from heldout.fingerprint import versions
from heldout.paths import committed_results
from heldout.report.results import Result, as_json, read_results, write_result
from heldout.study import Study

# Where a build collects results. Without it, as in JupyterLab, a notebook writes nothing.
RESULTS_VARIABLE = "HELDOUT_RESULTS"
_NOT_SETTINGS = {"data", "chapters", "name", "title", "format_version"}


def differences(
    values: Mapping[str, Any], defaults: Mapping[str, Any], prefix: str = ""
) -> Iterator[tuple[str, Any]]:
    """The dotted name and value of each setting that is not at its default."""
    for name, value in values.items():
        if isinstance(value, dict) and isinstance(defaults.get(name), dict):
            yield from differences(value, defaults[name], f"{prefix}{name}.")
        elif value != defaults.get(name):
            yield prefix + name, value


def provenance(data: LoadedStudy) -> Result:
    """What every chapter of one book has in common."""
    study, dates = data.settings, data.panel.rows["date"]
    settings = study.model_dump(exclude=_NOT_SETTINGS)
    kept = {"name", "title", "data", "simulator", "exclude", "notes"}
    defaults = Study.model_validate(study.model_dump(include=kept)).model_dump()
    about = {"name": study.name, "title": study.title, "kind": study.kind}
    about |= as_json({"first_day": dates.min(), "last_day": dates.max()}) if len(dates) else {}
    return {
        "study": about | {"labels": study.label_source, "sources": _sources(data)},
        "settings": settings,
        "changed": dict(differences(settings, defaults)),
        "inputs": data.inputs.checksums(),
        "versions": versions(),
    }


def _sources(data: LoadedStudy) -> list[str]:
    if data.settings.simulator:
        return ["simulator"]
    names = {"counts": "ooni", "users": "tor"} | {n: n for n in ("table", "incidents", "regimes")}
    return [name for part, name in names.items() if getattr(data.inputs, part, None) is not None]


class Record:
    def __init__(
        self, chapter: str, params: Mapping[str, Any], defaults: Mapping[str, Any]
    ) -> None:
        folder = os.environ.get(RESULTS_VARIABLE)
        self._folder = Path(folder) if folder else None
        self._changed = dict(differences(params, defaults, f"{chapter}."))
        self.result: Result = {"chapter": chapter, "params": params, "metrics": {}, "tables": {}}

    def add(self, section: str, entries: Mapping[str, Any]) -> None:
        self.result.setdefault(section, {}).update(as_json(entries))

    def attach(self, path: Path, content: str) -> None:
        self.result.setdefault("files", []).append(path.as_posix())
        if self._folder:
            write_whole(self._folder / path, content)

    def others(self, study_name: str) -> dict[str, Result]:
        """The finished chapters of this study, from this build or else as committed."""
        self.result["summarises"] = True
        found = read_results(self._folder or committed_results(study_name))
        return {name: result for name, result in found.items() if "metrics" in result}

    def store(self, data: LoadedStudy) -> None:
        if self._folder:
            common = provenance(data)
            common["changed"] |= self._changed
            write_result(self._folder, common | self.result)
