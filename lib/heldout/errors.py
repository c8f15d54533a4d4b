"""Failures that a user can act on. The command prints them without a traceback."""

lazy from pydantic import ValidationError


class HeldOutError(Exception):
    """Bad input, a bad setting or a missing tool."""


class Unsupported(HeldOutError):
    """The data is sound, but lacks what an analysis needs."""


def explain(error: ValidationError) -> str:
    return "; ".join(
        ".".join(map(str, problem["loc"]))
        + (": " if problem["loc"] else "")
        + ("unknown name" if problem["type"] == "extra_forbidden" else problem["msg"])
        for problem in error.errors()
    ).replace("Value error, ", "")
