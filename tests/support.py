"""What several test files need: the command, a loopback server, and small written files."""

import base64
import csv
import json
import os
import re
import subprocess
import sys
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from heldout.commands.check import check
from heldout.sources.studies import load_study

ROOT = Path(__file__).parents[1]
HEADER = (
    "anomaly_count,category_code,confirmed_count,failure_count,measurement_count,"
    "measurement_start_day,ok_count"
)
# The `study` fixture as a file, with fewer seeds and trees.
SMALL_STUDY = """
seeds = 2
bootstrap_draws = 100
booster.trees = 10
simulator = { countries = 24, days = 60, rows = 1200, labelled = 900, positives = 250 }
"""


def heldout(*words, fails=False, **options):
    command = [sys.executable, "-m", "heldout", *map(str, words)]
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert bool(done.returncode) == fails, done.stdout + done.stderr
    assert "Traceback" not in done.stderr, done.stderr
    return done


def nbval(path, **variables):
    """Strict nbval. It passes a notebook that was never run, so that is checked first."""
    cells = [c for c in json.loads(path.read_text("utf-8"))["cells"] if c["cell_type"] == "code"]
    assert all(cell["execution_count"] for cell in cells), "the notebook has not been run"
    assert any(cell["outputs"] for cell in cells), "the notebook has no outputs"
    options = ["--nbval", "--nbval-current-env", "-qx", "-p", "no:cacheprovider"]
    command = [sys.executable, "-m", "pytest", *options, path]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | variables)
    assert done.returncode == 0, f"nbval failed:\n{done.stdout[-3000:]}"


def downloaded(markdown):
    """The rows of the CSV that a table offers."""
    content = base64.b64decode(re.search('base64,(.*?)"', markdown)[1]).decode("utf-8-sig")
    return list(csv.DictReader(content.splitlines()))


@contextmanager
def serving(handler):
    server = ThreadingHTTPServer(("127.0.0.1", 0), handler)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    try:
        yield f"http://127.0.0.1:{server.server_port}"
    finally:
        server.shutdown()
        server.server_close()


class _QuietFiles(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


def serving_folder(folder):
    return serving(partial(_QuietFiles, directory=folder))


def checked(source, **data):
    """What `heldout check` reports, with these changes to the [data] section."""
    return check(load_study(source, {f"data.{name}": value for name, value in data.items()}))


def line(day="2022-03-14", category="NEWS", blocked=1, tested=10):
    return f"{blocked},{category},0,0,{tested},{day},{tested - blocked}"


def write(path, *lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{text}\n" for text in lines), encoding="utf-8")
    return path


def contents(folder):
    return {
        path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()
    }


def write_notebook(path, *cells):
    """A cell that starts with "# " or "---" is Markdown. One with "study" first is tagged."""
    import nbformat.v4 as v4

    is_prose = re.compile("# |---").match
    made = [(v4.new_markdown_cell if is_prose(c) else v4.new_code_cell)(c) for c in cells]
    for cell in made:
        if cell.source.startswith("study") and "load(" not in cell.source:
            cell.metadata.tags = ["parameters"]
    return write(path, v4.writes(v4.new_notebook(cells=made)))
