"""Wording for what pydantic finds wrong in a file that a person wrote."""

from pydantic import ValidationError


def first_problem(error: ValidationError) -> str:
    """As in ``training.stpes: there is no such setting.``"""
    first = error.errors()[0]
    key = ".".join(map(str, first["loc"]))
    problem = "there is no such setting" if first["type"] == "extra_forbidden" else first["msg"]
    return f"{key}: {problem}."
