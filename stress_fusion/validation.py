"""Loading YAML within limits on size and nesting, and wording what pydantic finds wrong in it."""

from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from stress_fusion.errors import StressFusionError

MAX_YAML_BYTES = 4 << 20
"""Of the text, and of its values with every alias expanded and `_VALUE_BYTES` added to each."""
MAX_YAML_DEPTH = 32
MAX_UNQUOTED_BYTES = 1 << 14
"""Of one value that may be a number, which takes quadratic time to convert."""

_VALUE_BYTES = 16
_FAST_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


def load_yaml(source: Path | str, name: object = None) -> Any:
    """The content of a YAML file or text. `name` is what errors call a text."""
    text: str | bytes
    if isinstance(source, Path):
        with source.open("rb") as file:
            name, text = source, file.read(MAX_YAML_BYTES + 1)
    else:
        text = source
    try:
        check_yaml_limits(text)
        return yaml.load(text, _FAST_LOADER)
    except StressFusionError as error:
        raise StressFusionError(f"{name}: {error}") from error
    except (yaml.YAMLError, ValueError, LookupError, AttributeError) as error:
        raise StressFusionError(f"{name} is not valid YAML: {error}") from error


def check_yaml_limits(text: str | bytes, loader: Any = _FAST_LOADER) -> None:
    """Refuse YAML that is too large or too deeply nested, before anything is built from it."""
    too_large = f"it is over the limit of {MAX_YAML_BYTES >> 20} MiB, with any aliases expanded."
    if len(text) > MAX_YAML_BYTES:
        raise StressFusionError(too_large)
    size = 0
    anchors: dict[str | None, tuple[int, int]] = {}  # The size and depth of what each stands for.
    parents: list[list[Any]] = [[None, 0, 0]]  # Anchor, size at its start, and depth so far.
    for event in yaml.parse(text, loader):
        depth = 0
        if isinstance(event, yaml.CollectionStartEvent):
            anchors[event.anchor] = MAX_YAML_BYTES, 0  # An alias inside it would never end.
            parents.append([event.anchor, size, 0])
            size += _VALUE_BYTES
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start, depth = parents.pop()
            anchors[anchor] = size - start, depth
        elif isinstance(event, yaml.ScalarEvent):
            if len(event.value) > MAX_UNQUOTED_BYTES and (event.tag or not event.style):
                raise StressFusionError(
                    f"a value is over the limit of {MAX_UNQUOTED_BYTES:,} bytes."
                )
            anchors[event.anchor] = _VALUE_BYTES + len(event.value), 0
            size += anchors[event.anchor][0]
        elif isinstance(event, yaml.AliasEvent):
            added, depth = anchors.get(event.anchor, (0, 0))
            size += added
        parents[-1][2] = max(parents[-1][2], depth + 1)
        if size > MAX_YAML_BYTES:
            raise StressFusionError(too_large)
        if len(parents) + depth > MAX_YAML_DEPTH + 1:
            raise StressFusionError(f"its YAML is nested past the limit of {MAX_YAML_DEPTH}.")


def first_problem(error: ValidationError) -> str:
    """As in ``training.stpes: there is no such setting.``"""
    first = error.errors()[0]
    key = ".".join(map(str, first["loc"]))
    problem = "there is no such setting" if first["type"] == "extra_forbidden" else first["msg"]
    return f"{key}: {problem}."
