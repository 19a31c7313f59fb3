import pytest
from pympi import Eaf

from rosbag_tools.labels import elan

ANNOTATIONS = [
    elan.Annotation("goal", 500, 2000, "merge"),
    elan.Annotation("goal", 3000, 3000, "u_turn"),
    elan.Annotation("goal 2", 0, 1000, "u_turn"),
]


def text(**options):
    tiers = {"goal": "goal", "goal 2": "goal"}
    return elan.document(tiers, {"goal": ["merge", "u_turn"]}, ANNOTATIONS, **options)


def test_annotations_and_properties_come_back_and_nothing_is_printed(tmp_path, capsys):
    properties = {"stress_fusion.draft": 'a <b> & "c"', "empty": ""}
    (tmp_path / "a.eaf").write_text(text(properties=properties))
    found = elan.read_annotations(tmp_path / "a.eaf")
    assert (found.tiers, found.annotations) == (["goal", "goal 2"], ANNOTATIONS)
    assert properties.items() <= found.properties.items()
    assert text(properties=properties) == (tmp_path / "a.eaf").read_text()
    assert capsys.readouterr() == ("", "")
    times = list(Eaf(tmp_path / "a.eaf").timeslots.values())
    assert times == sorted(times)


def test_a_video_whose_name_is_not_utf8_is_linked_by_its_bytes():
    assert 'RELATIVE_MEDIA_URL="./caf%E9.mp4"' in text(media="caf\udce9.mp4")


def test_optional_attributes_may_be_absent(tmp_path):
    bare = text().replace("<HEADER>", "<LICENSE>CC0</LICENSE><HEADER><PROPERTY>x</PROPERTY>")
    assert "LICENSE" in bare
    (tmp_path / "a.eaf").write_text(bare)
    assert elan.read_annotations(tmp_path / "a.eaf").annotations == ANNOTATIONS


@pytest.mark.parametrize("name", ["childproject", "poio", "pympi"])
def test_timed_annotations_are_those_that_pympi_reads(recordings, name):
    (path,) = (recordings / f"formats/eaf-{name}").glob("*.eaf")
    theirs = Eaf(path, suppress_version_warning=True)
    origin_ms = int(next(iter(theirs.media_descriptors), {}).get("TIME_ORIGIN", 0))
    timed = {
        (tier, start + origin_ms, end + origin_ms, value.strip())
        for tier, (aligned, *_) in theirs.tiers.items()
        if aligned
        for start, end, value in theirs.get_annotation_data_for_tier(tier)
        if None not in (start, end)
    }
    assert timed and timed <= set(elan.read_annotations(path).annotations)
