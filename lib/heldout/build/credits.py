"""Whom a book credits, and the terms that its results inherit. references.qmd has the words."""

from collections.abc import Collection, Mapping

from heldout.report.results import Result
from heldout.study import Study

_TERMS = {
    "ooni": "Results made from OONI's data (© OONI): CC BY-NC-SA 4.0.",
    "tor": "Counts of Tor users: the Tor Project, CC0.",
    "table": "Results made from the study's own table: on that table's terms.",
    "simulator": "The data is simulated.",
}


def credited(results: Mapping[str, Result], study: Study) -> list[str]:
    sources = {source for result in results.values() for source in result["study"]["sources"]}
    # Only of the bundled data do we know whose incident lists it holds.
    bundled = study.data is not None and study.data.checksums
    return sorted("stop" if source == "incidents" and bundled else source for source in sources)


def terms(sources: Collection[str]) -> list[str]:
    return [sentence for source, sentence in _TERMS.items() if source in sources]


def footer(sources: Collection[str]) -> str:
    privacy = "This site sets no cookie and contacts no other host."
    return " ".join(["Code: MIT.", *terms(sources), privacy])
