"""Extracts as people get them, sound or not, and the cache of their indexes."""

import bz2
import gzip
import re
import shutil

import osmium
import pytest
from drawn_maps import CROSSROADS, ORIGIN_DEG, osm_text, way

from stress_fusion.errors import StressFusionError
from stress_fusion.roads import indexing
from stress_fusion.roads.cache import index_of
from stress_fusion.roads.graph import RoadMap

TEXT = osm_text(CROSSROADS).encode()


def pbf(folder):
    (plain := folder / "plain.osm").write_bytes(TEXT)
    with osmium.SimpleWriter(str(folder / "made.osm.pbf")) as writer:
        osmium.apply(str(plain), writer)
    return (folder / "made.osm.pbf").read_bytes()


def one_node_last(_):
    node = re.search(rb"<node .*\n", TEXT)[0]
    return TEXT.replace(node, b"").replace(b"</osm>", node + b"</osm>")


def lengths_near(path, place_deg=ORIGIN_DEG):
    return sorted(round(edge.length_m) for edge in RoadMap(path).edges_near(place_deg, 10))


FORMS = {
    "town.osm": lambda _: TEXT,
    "town.osm.gz": lambda _: gzip.compress(TEXT),
    "town.osm.bz2": lambda _: bz2.compress(TEXT),
    "town.osm.pbf": pbf,
    "unpacked by the browser.OSM.GZ": lambda _: TEXT,
    "http:map": lambda _: b"\xef\xbb\xbf" + TEXT.replace(b"\n", b"\r\n"),
    "overpass.osm": lambda _: osm_text(CROSSROADS, ways_first=True).encode(),
    "two queries.osm": one_node_last,
    "josm.osm": lambda _: osm_text(CROSSROADS, sign=-1).encode(),
    "clipped.osm": lambda _: TEXT.replace(b'<nd ref="1"/>', b'<nd ref="99"/><nd ref="1"/>'),
}


@pytest.mark.parametrize("name", FORMS)
def test_each_form_gives_the_same_roads(tmp_path, name):
    (path := tmp_path / name).write_bytes(FORMS[name](tmp_path))
    assert lengths_near(path) == [200] * 4 + [300] * 4


@pytest.mark.parametrize("origin_deg", [(-33.9, 151.2), (0, 0), (-16.8, -179.9), (78.2, 15.6)])
def test_a_long_road_is_found_far_from_its_nodes_anywhere_on_earth(tmp_path, origin_deg):
    (path := tmp_path / "a.osm").write_text(osm_text([way(-3000, 4000)], origin_deg=origin_deg))
    assert lengths_near(path, origin_deg) == [7000, 7000]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (lambda _: b"", "is empty"),
        (lambda _: TEXT[:-90], "damaged, cut short"),
        (lambda _: gzip.compress(TEXT)[:-30], "damaged, cut short"),
        (lambda _: bz2.compress(TEXT)[:-30], "damaged, cut short"),
        (lambda folder: pbf(folder)[:-30], "damaged, cut short"),
        (lambda _: TEXT.replace(b'lat="51', b'lat="x'), "damaged"),
        (lambda _: b"<html><body>429 Too Many Requests</body></html>", "not an OpenStreetMap file"),
        (lambda _: TEXT.replace(b"residential", b"footway"), "has no roads"),
        (lambda _: b'<osm version="0.6"/>', "has no roads"),
    ],
)
def test_a_bad_extract_is_refused_by_its_cause_and_leaves_no_index(tmp_path, cache, content, cause):
    (path := tmp_path / "town.osm").write_bytes(content(tmp_path))
    with pytest.raises(StressFusionError, match=f"town.osm .*{cause}"):
        RoadMap(path)
    assert not list(cache.rglob("*"))


def test_a_missing_extract_and_an_unusable_cache_are_named(tmp_path, cache):
    with pytest.raises(StressFusionError, match=r"Cannot read the map .*No such file"):
        RoadMap(path := tmp_path / "town.osm")
    path.write_bytes(TEXT)
    cache.parent.write_text("a file")
    with pytest.raises(StressFusionError, match="STRESS_FUSION_CACHE"):
        RoadMap(path)


def test_an_extract_is_indexed_once_under_any_name_and_a_cut_index_is_made_again(tmp_path):
    (path := tmp_path / "town.osm").write_bytes(TEXT)
    index = index_of(path)
    made = index.stat().st_ino
    assert index_of(shutil.copy(path, tmp_path / "copy.osm")).stat().st_ino == made
    index.write_bytes(index.read_bytes()[:5000])
    assert len(lengths_near(path)) == 8
    path.write_text(osm_text(CROSSROADS[:1]))
    assert lengths_near(path) == [300] * 4


def test_roads_in_different_batches_still_meet(tmp_path, monkeypatch):
    monkeypatch.setattr(indexing, "_BATCH_NODES", 1)
    (path := tmp_path / "town.osm").write_bytes(TEXT)
    assert lengths_near(path) == [200] * 4 + [300] * 4
