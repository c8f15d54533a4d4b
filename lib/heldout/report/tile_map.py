"""Ways to choose a country that are only links: a map of equal tiles, and a list to search.

Tiles draw no disputed border, and give Bahrain as much room as Russia. Each continent is nine
tiles wide, so that a finger can choose any of them on a phone.
"""

import html
from bisect import bisect_right
from collections.abc import Collection, Mapping

from heldout.countries import countries, country_name, spellings
from heldout.panel.table import FEW_POSITIVES
from heldout.report import text

CONTINENTS = {
    "Americas": """
        .  .  CA .  PM .  .  GL .
        .  US .  .  BM .  .  .  .
        MX .  BS TC .  VG AI MF BL
        GT BZ CU HT DO PR VI SX AG
        SV HN KY JM .  .  KN MS GP
        .  NI .  AW CW BQ .  DM MQ
        .  CR PA .  .  GD VC LC BB
        .  .  CO VE TT GY SR GF .
        .  .  EC PE BO BR .  .  .
        .  .  .  CL PY UY .  .  .
        .  .  .  AR .  FK .  GS BV""",
    "Europe": """
        IS .  FO SJ NO SE AX FI .
        .  IM GB .  DK .  .  EE .
        IE GG JE NL DE PL LT LV RU
        .  FR BE LU CZ SK BY UA .
        .  AD CH LI AT HU RO MD .
        PT ES MC IT SI HR RS BG .
        .  GI VA SM BA ME XK MK .
        .  .  .  MT .  .  AL GR .""",
    "Africa": """
        .  EH MA DZ TN LY EG .  .
        CV MR ML BF NE TD SD ER .
        SN GM GN CI GH NG SS ET DJ
        GW SL LR TG BJ CM CF UG SO
        .  .  ST GQ GA CG RW KE SC
        .  .  .  AO CD BI TZ KM IO
        .  SH .  NA ZM MW MZ YT MU
        .  .  .  BW ZW SZ .  MG RE
        .  .  .  .  ZA LS .  .  TF""",
    "Asia": """
        .  GE AZ UZ KZ KG MN KP JP
        TR AM TM TJ AF NP CN KR .
        CY SY IQ IR PK BT MO HK TW
        LB JO KW .  IN BD MM LA VN
        IL PS BH QA MV LK TH KH PH
        .  SA AE .  .  .  MY BN .
        .  YE OM .  .  SG ID TL .""",
    "Oceania and Antarctica": """
        .  PW GU MP FM MH UM KI .
        CX .  PG SB NR TV TK WS AS
        CC AU NC VU FJ WF TO NU CK
        HM .  NF NZ .  .  .  PF PN
        AQ .  .  .  .  .  .  .  .""",
}
_STEPS = (0.25, 0.5, 0.75)
_KEY = {
    "f1-0": "F1 under 25",
    "f1-1": "25 to 50",
    "f1-2": "50 to 75",
    "f1-3": "75 or more",
    "few": f"Under {FEW_POSITIVES} positive days, or not scored",
    "absent": "Too few tests, or left out",
}


def _link(code: str, words: str, attributes: str) -> str:
    return f'<a href="/countries/{code}.html" {attributes}>{text.escape(words)}</a>'


def tile_map(f1: Mapping[str, float], with_days: Collection[str]) -> str:
    """Markdown. A country's tile shows its F1 if it has one, or else whether it has any days."""

    def tile(code: str, row: int, column: int) -> str:
        look = "few" if code in with_days else "absent"
        look = f"f1-{bisect_right(_STEPS, f1[code])}" if code in f1 else look
        about = f"F1 {text.score(f1[code])}" if code in f1 else _KEY[look].lower()
        title = html.escape(f"{country_name(code)}: {about}")
        return _link(code, code, f'class="{look}" style="grid-area:{row}/{column}" title="{title}"')

    key = " ".join(f'<span class="{look}">{words}</span>' for look, words in _KEY.items())
    parts = [f'<div class="tile-key">\n\n{key}\n\n</div>', '<div class="tiles">']
    for continent, grid in CONTINENTS.items():
        tiles = " ".join(
            tile(code, row, column)
            for row, line in enumerate(grid.strip().splitlines(), 1)
            for column, code in enumerate(line.split(), 1)
            if code in countries()
        )
        parts.append(f'<div class="continent">\n\n**{continent}**\n\n{tiles}\n\n</div>')
    return "\n\n".join([*parts, "</div>"])


def finder() -> str:
    """Markdown: every country by name, with the spellings that site/finder.js searches."""

    def entry(code: str) -> str:
        names = ";".join([*spellings()[code], code, countries()[code].iso3])
        return _link(code, country_name(code), f'data-names="{html.escape(names)}"')

    in_order = sorted(countries(), key=lambda code: country_name(code).removeprefix("The "))
    return f'<div class="finder">\n\n{" ".join(map(entry, in_order))}\n\n</div>'
