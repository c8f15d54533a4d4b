"""What several test files need: the command, a loopback server, and small written files."""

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


def heldout(*words, fails=False, **options):
    command = [sys.executable, "-m", "heldout", *map(str, words)]
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert bool(done.returncode) == fails, done.stdout + done.stderr
    assert "Traceback" not in done.stderr, done.stderr
    return done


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
    """A cell that starts with "# " is Markdown, and one that starts with "study" is tagged."""
    import nbformat.v4 as v4

    made = [(v4.new_markdown_cell if c.startswith("# ") else v4.new_code_cell)(c) for c in cells]
    for cell in made:
        if cell.source.startswith("study") and "load(" not in cell.source:
            cell.metadata.tags = ["parameters"]
    return write(path, v4.writes(v4.new_notebook(cells=made)))
