import ast
import statistics

import jinja2
import numpy as np
import pytest

from heldout.build.chapters import chapters
from heldout.build.execute import read_notebook
from heldout.evaluation.bootstrap import Estimate
from heldout.report.prose import fill


def test_blanks_are_filled_from_the_result():
    gain = Estimate(np.array([0.031, 0.01, 0.01, 0.05, 0.05]))
    template = '## Result {#sec-x}\n% if gain.sign > 0\nIt {{ gain | moves("F1") }}.\n% endif'
    assert fill(template, {"gain": gain}) == (
        "## Result {#sec-x}\nIt raises F1 by 3.1 points (+1.0 to +5.0)."
    )


def test_a_statement_keeps_the_paragraphs_around_it():
    assert fill("% if True\nTitle\n% endif\n\nCaption", {}) == "Title\n\nCaption"


def test_a_wrapped_number_starts_no_list():
    assert fill("- There are\n  {{ n }}.\n- More", {"n": 59}) == "- There are 59.\n- More"


@pytest.mark.parametrize("blank", ["title", "[title] | listing", "title | published"])
def test_a_users_text_stays_text(blank):
    filled = fill(f"{{{{ {blank} }}}}", {"title": "<b>*x*</b> {{ 7 * 7 }} [a](b)"})
    assert not any(mark in filled for mark in ("<b>", "*", "{{", "49", "[a]"))


def test_a_misspelt_blank_is_an_error():
    with pytest.raises(jinja2.UndefinedError, match="gian"):
        fill("{{ gian }}", {"gain": 1})


@pytest.mark.parametrize("chapter", chapters())
def test_the_code_that_a_reader_sees_is_short(chapter):
    cells = [c.source for c in read_notebook(chapters()[chapter]).cells if c.cell_type == "code"]
    shown = [cell for cell in cells if not cell.startswith(("%%", "# | include: false"))]
    lengths = [len(cell.splitlines()) for cell in shown if ast.parse(cell).body]
    assert statistics.median(lengths) <= 13
    assert max(lengths) <= 18
