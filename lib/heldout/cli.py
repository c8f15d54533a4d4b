"""The `heldout` command. Its imports are lazy, so that --help is instant."""

import json
import os
import shlex
import signal
import sys
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
lazy import pandas as pd

from heldout.errors import HeldOutError
lazy from heldout.build.book import Build
lazy from heldout.build.chapters import chapters, open_study, parse_changes
lazy from heldout.commands.alerts import alerts
lazy from heldout.commands.check import check, describe
lazy from heldout.commands.diff import diff
lazy from heldout.commands.look import check_chart_path, look
lazy from heldout.commands.scoring import find_baseline, score_days
lazy from heldout.commands.seen import Seen
lazy from heldout.commands.watch_notes import input_notes
lazy from heldout.evaluation.engine import connect
lazy from heldout.files import write_whole
lazy from heldout.paths import data_folder
lazy from heldout.report.tables import to_csv
lazy from heldout.sources.download import download, pinned_files
lazy from heldout.sources.fetch import fetch
lazy from heldout.sources.watched import read_watched

app = typer.Typer(
    help="What helps an internet-censorship classifier in countries it has never seen?",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
Source = Annotated[
    str, typer.Argument(help="A study's name or TOML file, or a data file or folder.")
]
Run = Annotated[str, typer.Argument(help="A built book, a folder of results, or ooni-2022.")]
Assignments = Annotated[
    list[str] | None,
    typer.Option("--parameter", "-p", metavar="NAME=VALUE", help="Change a setting or parameter."),
]
Incidents = Annotated[
    list[Path] | None,
    typer.Option(
        exists=True, help="Take the labels from this list, or folder of them. Repeatable."
    ),
]
Day = Annotated[datetime | None, typer.Option(formats=["%Y-%m-%d"], metavar="YYYY-MM-DD")]
PerYear = Annotated[float, typer.Option(metavar="N", help="The budget of alarms a country a year.")]


def _changes(
    assignments: list[str] | None,
    incidents: list[Path] | None,
    only: list[str] | None = None,
    own: list[Path] | None = None,
) -> dict[str, Any]:
    changes = parse_changes(assignments or [], only or [], chapters(own or []))
    if incidents:
        changes |= {"data.incidents": list(map(str, incidents)), "data.labels": "incidents"}
    return changes


@app.command("report")
def report_command(
    study: Source,
    out: Annotated[
        Path | None, typer.Option(help="The book's folder. Default: under _book/.")
    ] = None,
    only: Annotated[
        list[str] | None, typer.Option(metavar="CHAPTER", help="Run only this chapter.")
    ] = None,
    chapter: Annotated[
        list[Path] | None,
        typer.Option(exists=True, dir_okay=False, help="Add this notebook of your own."),
    ] = None,
    parameter: Assignments = None,
    incidents: Incidents = None,
    jobs: Annotated[
        int | None, typer.Option(min=1, help="Local workers. Default: one a core.")
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run folds on this Dask cluster.")
    ] = None,
    companion: Annotated[
        str | None,
        typer.Option(metavar="PATH", help="Link to another book, at this relative path."),
    ] = None,
    site_url: Annotated[
        str | None,
        typer.Option(metavar="URL", envvar="HELDOUT_SITE_URL", help="Where it will be published."),
    ] = None,
    code_url: Annotated[
        str | None,
        typer.Option(metavar="URL", envvar="HELDOUT_CODE_URL", help="Where readers get the code."),
    ] = None,
) -> None:
    """Build one study's book."""
    if jobs:
        os.environ["HELDOUT_JOBS"] = str(jobs)
    if scheduler:
        os.environ["HELDOUT_SCHEDULER"] = scheduler
    # jsonschema takes a second to import this, where it is installed. Notebooks never need it.
    sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]
    changes = _changes(parameter, incidents, only, chapter)
    build = Build(study, changes, out, only or (), companion, chapter or (), site_url, code_url)
    if scheduler:
        connect(scheduler).close()
    page = build.run()
    print(
        f"Built {page}. To read it: python3 -m http.server --bind 127.0.0.1 -d "
        f"{shlex.quote(str(page.parent))}"
    )


@app.command("diff")
def diff_command(
    a: Run,
    b: Run,
    whole: Annotated[bool, typer.Option("--all", help="Go on past one screen.")] = False,
) -> None:
    """Say which settings, verdicts and key numbers differ between two runs."""
    print(diff(a, b, whole))


@app.command("check")
def check_command(
    path: Source,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    parameter: Assignments = None,
    incidents: Incidents = None,
) -> None:
    """Say what the data holds, and what was dropped."""
    found = check(open_study(path, _changes(parameter, incidents)))
    print(json.dumps(found, indent=2) if as_json else describe(found))


@app.command("score")
def score_command(
    path: Source,
    study: Annotated[
        str, typer.Option(help="Whose baseline: a study, a built book or a results folder.")
    ] = "ooni-2022",
    out: Annotated[
        Path | None, typer.Option(help="A new CSV file. Default: standard output.")
    ] = None,
    parameter: Assignments = None,
    incidents: Incidents = None,
) -> None:
    """Score country-days with a study's baseline, as CSV."""
    if out and out.exists():
        raise HeldOutError(f"{out} exists. Remove it, or choose another --out.")
    rows, notes = score_days(open_study(path, _changes(parameter, incidents)), find_baseline(study))
    for note in notes:
        print(f"Note: {note}", file=sys.stderr)
    scores = to_csv(rows)
    if out:
        write_whole(out, scores)
    else:
        sys.stdout.write(scores)


@app.command("alerts")
def alerts_command(
    path: Source,
    per_year: PerYear = 1,
    country: Annotated[
        list[str] | None, typer.Option(help="Show only this country. Default: all.")
    ] = None,
    since: Annotated[
        datetime | None,
        typer.Option(formats=["%Y-%m-%d"], metavar="YYYY-MM-DD", help="Show no earlier alarm."),
    ] = None,
    new: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", dir_okay=False, help="Print only the alarms it lacks, and add them."
        ),
    ] = None,
    parameter: Assignments = None,
) -> None:
    """Say what changed in Tor's users, OONI's tests or any daily counts, as CSV."""
    seen = Seen(new) if new else None
    study, inputs = read_watched(path, _changes(parameter, None))
    rows, notes = alerts(inputs, per_year, country or [], since)
    if seen:
        rows = seen.lacks(rows, since)
        notes.append(f"New alarms: {len(rows)}.")
    # Told first and noted after, so that a kill between the two repeats an alarm and loses none.
    print(to_csv(rows), end="", flush=True)
    if seen:
        seen.add(rows)
    print(
        *notes, *["The data is simulated."] * (study.kind == "simulated"), sep="\n", file=sys.stderr
    )


@app.command("look")
def look_command(
    path: Source,
    country: Annotated[str, typer.Argument(help="A country's code or name.")],
    day: Annotated[datetime, typer.Argument(formats=["%Y-%m-%d"], metavar="YYYY-MM-DD")],
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A new .svg or .png file for a chart.")
    ] = None,
    per_year: PerYear = 1,
    parameter: Assignments = None,
) -> None:
    """Say whether anything happened in a country on a day, alarm or not."""
    if out:
        check_chart_path(out)
    study, inputs = read_watched(path, _changes(parameter, None))
    is_simulated = study.kind == "simulated"
    print(look(inputs, country, pd.Timestamp(day), per_year, out, study.title, is_simulated))
    for note in input_notes(inputs):
        print(note, file=sys.stderr)


@app.command("fetch")
def fetch_command(
    out: Annotated[Path, typer.Option(help="The folder for the data and its study.toml.")],
    since: Day = None,
    until: Day = None,
    source: Annotated[
        Literal["ooni", "tor", "tor-relay"],
        typer.Option(help="OONI's counts, Tor's bridge users, or Tor's relay users."),
    ] = "ooni",
    country: Annotated[
        list[str] | None, typer.Option(help="Only this country, from OONI. Default: all.")
    ] = None,
    api: Annotated[
        str | None, typer.Option(metavar="URL", help="Another endpoint for the source.")
    ] = None,
) -> None:
    """Download days from OONI or Tor Metrics, or bring a folder up to date.

    --until is exclusive, and by default today, in UTC. --since is by default the folder's first
    day, or 182 days before --until in a new folder.
    """
    study = fetch(since and since.date(), until and until.date(), out, country or [], api, source)
    if sys.stderr.isatty():
        print(f"Next: heldout alerts {shlex.quote(str(study.parent))}", file=sys.stderr)


@app.command("download")
def download_command() -> None:
    """Download the exact files of ooni-2022, by checksum, to HELDOUT_DATA or data/raw."""
    download(pinned_files("ooni-2022"))
    print(f"The data of ooni-2022 is in {data_folder()}")


def main() -> None:
    # A request to stop unwinds like Ctrl-C, which stops kernels and removes scratch files.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        app()
    except (HeldOutError, OSError) as error:
        raise SystemExit(f"Error: {error}") from None
    except MemoryError:
        raise SystemExit("Error: out of memory. Use a shorter period or fewer countries.") from None
