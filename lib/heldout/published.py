"""Voidly's published figures."""

import tomllib
from typing import Any

from heldout.paths import ROOT

PUBLISHED: dict[str, Any] = tomllib.loads((ROOT / "data" / "published.toml").read_text("utf-8"))
