"""Why a book has nothing on a country. Every page and JSON file takes its reason from here."""

from collections.abc import Mapping

from heldout.report import text
from heldout.report.results import Result

_EXCLUDED = "The study leaves this country out of all its data."


class Absence:
    """Each method is for a part of the book that lacks the country, and gives one sentence."""

    def __init__(self, code: str, results: Mapping[str, Result]) -> None:
        self._code, self._results = code, results
        any_result = next(iter(results.values()))
        self._sources = any_result["study"].get("sources", [])
        # A simulated book has two worlds, one for the classifier and one for events.
        self._made_up = "simulator" in self._sources
        self._excluded = code in any_result["settings"]["exclude"]

    def days(self) -> str:
        """Why the classifier's panel has no day of it."""
        panel = self._results.get("panel", {})
        metrics = panel.get("metrics", {})
        if self._made_up and "by_country" in metrics:
            return "The world that was simulated for the classifier has no day of this country."
        if self._excluded:
            return _EXCLUDED
        if "by_country" not in metrics:
            return "The chapter that counts each country's days has no results in this book."
        if "table" in self._sources:
            return "The study's table has no row for this country."
        if "without_rows" not in metrics:
            return "The study's data has no day with enough website tests from this country."
        if not (tests := metrics["without_rows"].get(self._code)):
            return "The study's data holds no website test from this country."
        return (
            f"The study's data holds {text.of(tests, 'website test')} from this country, too few "
            "for the classifier to use any day."
        )

    def signal(self, name: str) -> str:
        """Why the detector never monitored it in a signal."""
        metrics = self._results["events"]["metrics"]
        if why := metrics.get("unwatched", {}).get(self._code, {}).get(name):
            return f"The country was never monitored ({why})."
        if "unwatched" not in metrics:
            return "The country was never monitored."
        if self._made_up:
            return "The world that was simulated for events does not include this country."
        return _EXCLUDED if self._excluded else "The study's data holds none from this country."

    def block_rate(self, has_tests: bool) -> str:
        """Why no block rate was observed. `has_tests` is whether some chapter used any."""
        if not has_tests:
            return self.days()
        least = self._results["zero_shot"].get("params", {}).get("min_tests")
        enough = f"the {text.of(least, 'website test')}" if least else "the website tests"
        return f"In that period it lacks {enough} that we ask for."
