"""A study: where the data is, how it is labelled, and each chapter's parameters."""

from datetime import date
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PositiveFloat,
    PositiveInt,
    PrivateAttr,
    model_validator,
)

from heldout.countries import country_code
from heldout.paths import data_folder
from heldout.published import PUBLISHED

FORMAT_VERSION = 1

Share = Annotated[float, Field(ge=0, le=1)]
Countries = Annotated[
    list[Annotated[str, AfterValidator(country_code)]],
    AfterValidator(lambda codes: list(dict.fromkeys(codes))),
]


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, allow_inf_nan=False)


Paths = Annotated[list[str], BeforeValidator(lambda x: [x] if isinstance(x, str) else x)]
Day = Annotated[str, BeforeValidator(lambda day: date.fromisoformat(str(day)).isoformat())]


class Data(Settings):
    exports: Paths = []
    table: str | None = None
    tor: Paths = []
    incidents: Paths = []
    # The first and last day that the lists cover, where their calendar years are not it.
    incident_period: list[Day] = []
    local_incidents: bool = False
    regimes: str | None = None
    labels: Literal["rule", "incidents"] = "rule"
    checksums: str | None = None
    kind: Literal["measured", "simulated"] = "measured"

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if (self.exports and self.table) or not (self.exports or self.table or self.tor):
            raise ValueError("give either exports or a table, or Tor's counts")
        if self.labels == "incidents" and not self.incidents:
            raise ValueError("labels from incidents need an incident list")
        period = self.incident_period
        if period and (len(period) != 2 or period[0] > period[1]):
            raise ValueError("incident_period is a first day and a last day, in that order")
        return self


class Simulator(Settings):
    countries: int = Field(131, ge=2, le=240)
    days: int = Field(120, ge=10, le=7300)
    rows: PositiveInt = 9722
    labelled: PositiveInt = 4237
    positives: PositiveInt = 1116
    feature_categories: int = Field(6, ge=1, le=26)
    # "original" imitates Voidly's table. The others are the positive controls' worlds.
    world: Literal["original", "null", "pooling", "zero_shot", "ssl"] = "original"

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if not self.positives <= self.labelled <= self.rows <= self.countries * self.days:
            raise ValueError("need positives <= labelled <= rows <= countries * days")
        return self


class Rule(Settings):
    categories: list[Annotated[str, AfterValidator(str.upper)]] = Field(
        ["GRP", "COMT", "NEWS", "HUMR", "POLR"], min_length=1
    )
    row_tests: PositiveInt = 5
    label_tests: PositiveInt = 20
    category_tests: PositiveInt = 5
    z: PositiveFloat = 2.576
    threshold: float = Field(0.10, gt=0, lt=1)
    repeats: bool = True


class Boosting(Settings):
    kind: Literal["histogram", "exact"] = "histogram"
    depth: int = Field(4, ge=1, le=12)
    trees: PositiveInt = 100
    rate: PositiveFloat = 0.1
    thin: bool = False


class Study(Settings):
    format_version: Literal[1] = 1
    name: str
    title: str
    seed: int = Field(42, ge=0, lt=2**31)
    seeds: int = Field(10, ge=1, le=100)
    network_seeds: PositiveInt = 5
    tail: Countries = PUBLISHED["zero_shot"]["tail"]["country"]
    exclude: Countries = []
    notes: dict[Annotated[str, AfterValidator(country_code)], str] = {}
    bootstrap_draws: int = Field(1000, ge=100, le=20_000)
    data: Data | None = None
    simulator: Simulator | None = None
    rule: Rule = Rule()
    booster: Boosting = Boosting()
    chapters: dict[str, dict[str, Any]] = {}
    _folder: Path = PrivateAttr(default_factory=Path)

    @model_validator(mode="before")
    @classmethod
    def _simulated_tests_never_repeat(cls, given: dict[str, Any]) -> dict[str, Any]:
        rule = given.get("rule", {})
        if given.get("simulator") is not None and isinstance(rule, dict):
            return given | {"rule": {"repeats": False} | rule}
        return given

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if (self.data is None) == (self.simulator is None):
            raise ValueError("give either a [data] or a [simulator] section")
        return self

    @property
    def kind(self) -> str:
        return self.data.kind if self.data else "simulated"

    @property
    def label_source(self) -> str:
        if self.data is None:
            return "rule"
        return "table" if self.data.table and self.data.labels == "rule" else self.data.labels

    def locate(self, relative: str) -> Path:
        downloaded = self.data is not None and self.data.checksums
        return (data_folder() if downloaded else self._folder) / relative
