import ast
import re
import statistics
from datetime import date
from types import SimpleNamespace

import jinja2
import numpy as np
import pytest

from heldout.build.chapters import chapters
from heldout.build.execute import read_notebook
from heldout.evaluation.bootstrap import Estimate
from heldout.report.prose import _JINJA, fill


def estimate(value, low, high):
    return Estimate(np.array([value, low, low, high, high]))


VALUES = {
    "up": estimate(0.031, 0.01, 0.05),
    "down": estimate(-0.031, -0.05, -0.01),
    "unclear": estimate(0.01, -0.0002, 0.05),
    "unknown": Estimate(np.full(5, np.nan)),
    "day": date(2022, 9, 1),
    "gate": lambda **parts: SimpleNamespace(**{"support": 0.9, "promoted": True} | parts),
    "unmeasured": [SimpleNamespace(name="Mean F1", measured=False)],
}
WORDINGS = {
    "1234.567 | number": "1,234.57",
    "-0.001 | number": "0.00",
    "none | number": "n/a",
    "up | score": "3.1",
    "up | percent": "3%",
    "unknown | percent": "n/a",
    "down | relative": "-3%",
    "0 | relative": "0%",
    "unknown | relative": "n/a",
    "1204.4 | count": "1,204",
    "2.5 | count": "2.5",
    "2.01 | count(true)": "+2",
    "0.0002 | points": "+0.02",
    "0.00001 | points": "0.0",
    "1 | of('day')": "1 day",
    "1.02 | of('day')": "1 day",
    "0.999 | of('day')": "1 day",
    "-1 | of('day')": "-1 day",
    "0 | of('day')": "0 days",
    "0.25 | of('alarm')": "0.25 alarms",
    "2 | of('country')": "2 countries",
    "2 | of('match')": "2 matches",
    "2 | of('epoch')": "2 epochs",
    "2 | of('series')": "2 series",
    "up | interval": "3.1 (1.0 to 5.0)",
    "down | interval('points')": "-3.1 (-5.0 to -1.0)",
    "unknown | interval": "n/a",
    "up | change": "a gain of 3.1 points (+1.0 to +5.0)",
    "down | change": "a loss of 3.1 points (-5.0 to -1.0)",
    "unclear | change": "no clear change (+1.0 points; -0.02 to +5.0)",
    "unknown | change": "no change that can be measured",
    "up | moves('F1')": "raises F1 by 3.1 points (+1.0 to +5.0)",
    "down | moves('F1')": "lowers F1 by 3.1 points (-5.0 to -1.0)",
    "unclear | moves('F1')": "makes no clear difference to F1 (+1.0 points; -0.02 to +5.0)",
    "unknown | moves('F1')": "has no effect on F1 that can be measured",
    "up | against('chance')": "does better than chance",
    "down | against('chance')": "does worse than chance",
    "unclear | against('chance')": "does not clearly differ from chance",
    "unknown | against('chance')": "cannot be compared with chance",
    "up | by_sign('a', 'b', 'c')": "a",
    "down | by_sign('a', 'b', 'c')": "b",
    "unclear | by_sign('a', 'b', 'c')": "c",
    "unknown | by_sign('a', 'b', 'c')": "c",
    "[] | listing": "none",
    "[1] | listing": "1",
    "['a', 'b', 'c'] | listing": "a, b and c",
    "['IR', 'OM'] | names": "Iran and Oman",
    "['IR', 'OM', 'QA'] | names(1)": "Iran and 2 more",
    "day | day": "1 September 2022",
    "0.5 | percent | published": '<span class="published">50%</span>',
    "1 | simulated": '<span class="simulated">1</span>',
    "{'promoted': none} | verdict": "not evaluated",
    "{'promoted': true} | verdict": "promoted",
    "{'promoted': false, 'close': true} | verdict": "not promoted, but close",
    "{'promoted': false, 'disputed': true} | verdict": "too close to call",
    "gate(promoted=none, conditions=unmeasured) | firmness": "This data cannot measure: mean F1.",
    "gate(seeds={'tried': 1}) | firmness": "The verdict is the same in 90% of resamples of the "
    "countries.",
    **{
        f"gate(seeds={{'tried': 5, 'passed': {n}}}) | firmness": "The verdict is the same in 90% "
        f"of resamples of the countries and seeds. Taken one at a time, {n} of 5 seeds {verb}."
        for n, verb in ((1, "passes"), (2, "pass"))
    },
}


@pytest.mark.parametrize("blank", WORDINGS)
def test_each_branch_of_a_filter(blank):
    assert fill(f"{{{{ {blank} }}}}", VALUES).replace("\u2212", "-") == WORDINGS[blank]


def test_no_filter_of_ours_goes_untested():
    tested = {name for blank in WORDINGS for name in re.findall(r"\| (\w+)", blank)}
    assert set(_JINJA.filters) - set(jinja2.Environment().filters) <= tested


@pytest.mark.parametrize(
    ("template", "one"),
    [
        ("{{ n }} days", "1 day"),
        (
            "{{ n | count }}\nfalse positives in {{ n }} clean countries.",
            "1\nfalse positive in 1 clean country.",
        ),
        ("**{{ n }} are positive**", "**1 is positive**"),
        ("The {{ n }} countries that were hard", "The 1 country that was hard"),
        ("{{ n }} of 5 countries have none", "1 of 5 countries has none"),
        ("{{ n }} of the 5 days that are known", "1 of the 5 days that are known"),
        ("0 of {{ n }} seeds", "0 of 1 seed"),
        ("{{ n }} of {{ n }} days lie here", "1 of 1 day lies here"),
        ("{{ n | published }} countries", '<span class="published">1</span> country'),
        ("{{ n }} in all countries", "1 in all countries"),
        ("{{ n + 20 }} days, {{ n | number(1) }} points", "21 days, 1.0 points"),
    ],
)
def test_words_agree_with_a_count_of_one(template, one):
    assert fill(template, {"n": 1}) == one
    assert fill(template, {"n": 2}).endswith(template.rpartition("}}")[2])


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
    code = [c for c in read_notebook(chapters()[chapter]).cells if c.cell_type == "code"]
    cells = [c.source for c in code if "method" not in c.metadata.get("tags", ())]
    shown = [cell for cell in cells if not cell.startswith(("%%", "# | include: false"))]
    lengths = [len(cell.splitlines()) for cell in shown if ast.parse(cell).body]
    assert statistics.median(lengths) <= 13
    assert max(lengths) <= 18
