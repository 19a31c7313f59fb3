"""Input past a limit is refused quickly. One process, under a cap on memory, tries all of it."""

import multiprocessing
from functools import partial

import pytest
from capped_readers import (
    cap_memory,
    definition_in_bag,
    definition_in_files,
    manifest,
    metadata,
    outcome,
    override,
    qos,
    recipe,
    rig,
    split_file,
    stored_rig,
)

from stress_fusion.errors import StressFusionError
from stress_fusion.validation import load_yaml

TIMEOUT_S = 60
IDL = f"{'=' * 80}\nIDL: car/msg/Report\n"


def multiplied(line):
    return "a0: &a0 {x: y}\n" + "".join(
        line.format(n=n, uses=", ".join(9 * [f"*a{n - 1}"])) for n in range(1, 15)
    )


YAML = {
    "aliases": multiplied("a{n}: &a{n} [{uses}]\n"),
    "merges": multiplied("a{n}: &a{n} {{<<: [{uses}]}}\n"),
    "a long text, aliased": f"a: &a '{'x' * 500_000}'\nb: [{'*a, ' * 10_000}]",
    "recursive": "a: &a [*a]",
    "nested": "a: " + "[" * 900 + "]" * 900,
    "nested blocks": "- " * 100_000 + "a",
    "nested by aliases": "- &a0 []\n" + "".join(f"- &a{n + 1} [*a{n}]\n" for n in range(400)),
    "huge": "a: [" + "1, " * 2_000_000 + "]",
    "a long number": "a: 1" + ":1" * 400_000,
}


def nested_types(levels, fields):
    text = fields.format(1)
    for level in range(1, levels + 1):
        text += f"\n{'=' * 80}\nMSG: car/T{level}\n"
        text += fields.format(level + 1) if level < levels else "float64 x"
    return text


DEFINITIONS = {
    "many fields": "".join(f"float64 f{n}\n" for n in range(20_000)),
    "huge": "# comment\n" * 1_000_000 + "float64 x",
    "nested": nested_types(1000, "car/T{0} a"),
    "doubling": nested_types(28, "car/T{0} a\ncar/T{0} b"),
    "arrays of arrays": nested_types(5, "car/T{0}[200] a"),
    "recursive": "car/Report[] children",
    "an array of strings": "string[60000] names",
    "many arrays": "".join(f"string[4000] f{n}\n" for n in range(100)),
    "an array of numbers": "float64[99999999999] x",
}


@pytest.fixture(scope="module")
def capped():
    with multiprocessing.get_context("spawn").Pool(1, cap_memory) as pool:
        yield lambda *arguments: pool.apply_async(outcome, arguments).get(TIMEOUT_S)


@pytest.mark.parametrize("kind", YAML)
def test_yaml_past_a_limit_is_refused_wherever_it_is_read(kind, capped):
    stored = partial(stored_rig, "drive"), partial(stored_rig, "drive.mcap")
    for reader in (rig, *stored, metadata, manifest, recipe, override):
        said = capped(reader, YAML[kind])
        assert ("limit" in said or "over 1 MiB" in said) and len(said) < 500, reader
    assert capped(qos, YAML[kind]) == (False, "")


@pytest.mark.parametrize("kind", DEFINITIONS)
def test_a_definition_past_a_limit_is_refused(kind, capped):
    assert "limit" in capped(definition_in_bag, DEFINITIONS[kind])
    assert "limit" in capped(definition_in_files, DEFINITIONS[kind])


@pytest.mark.parametrize(
    "text",
    [
        "float64 " + "x" * 900_000 + "[",
        IDL + "module a {" * 20_000,
        IDL + "@a " * 300_000,
        IDL + f"const int32 x = {'(' * 25}1{')' * 25};",
        IDL + f"struct Report {{{'sequence<' * 25}long{'>' * 25} x;}};",
    ],
    ids=["a long line", "modules", "annotations", "brackets", "sequences"],
)
def test_a_definition_that_does_not_parse_is_refused(text, capped):
    assert "/a cannot be read" in capped(definition_in_bag, text)


def test_a_large_definition_within_the_limits_is_used(capped):
    assert capped(definition_in_bag, nested_types(1, "car/T{0}[2000] a\nuint8[9999999] b")) is None


def test_idl_as_ros_generates_it_is_used(capped):
    text = """// generated (by rosidl
        module car { module msg {
          @verbatim (language="comment", text="A \\"speed\\" ((in m/s))")
          struct Report { @default (value=1.5) double speed; sequence<string<5>, 3> names; };
        }; };"""
    assert capped(definition_in_bag, IDL + text) is None


def test_deeply_nested_json_is_refused(capped):
    assert "should be JSON" in capped(split_file, "[" * 500_000)


def test_a_few_aliases_are_read():
    assert load_yaml("a: &a {x: 1}\nb: {<<: *a, y: *a}")["b"] == {"x": 1, "y": {"x": 1}}


@pytest.mark.parametrize("text", ["a: 2024-13-45", "a: !!bool x", "a: *b", "a: \udce9"])
def test_a_value_that_cannot_be_built_is_a_clear_error(text):
    with pytest.raises(StressFusionError, match="The text is not valid YAML"):
        load_yaml(text, "The text")
