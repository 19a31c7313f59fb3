"""ELAN annotation files (``.eaf``): tiers of text over time.

pympi writes them. It does not read them here: it ignores ``TIME_ORIGIN``, gives None for slots
without a time and a parent's whole span for each subdivision, and refuses valid files, such as
one with a ``LICENSE`` that has no URL.
"""

import mimetypes
import os
import xml.etree.ElementTree as ET
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from stress_fusion.errors import StressFusionError

MAX_BYTES = 64 << 20
_DATE = "1970-01-01T00:00:00+00:00"


class Annotation(NamedTuple):
    """Text on a tier, in milliseconds of the recording."""

    tier: str
    start_ms: float
    end_ms: float
    text: str


class Document(NamedTuple):
    """What an ELAN file holds."""

    tiers: list[str]
    annotations: list[Annotation]
    properties: dict[str, str]
    """The ``PROPERTY`` elements of its header, which ELAN keeps when it saves the file."""
    is_from_release_1: bool
    """Whether `detect` 0.1.0 wrote it, which noted no draft among the properties."""


def read_annotations(path: Path) -> Document:
    """A file's tiers and properties, and all its annotations with their times worked out."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise StressFusionError(f"{path} is over the limit of {MAX_BYTES >> 20} MiB.")
        root = ET.parse(path).getroot()
        if root.tag != "ANNOTATION_DOCUMENT":
            raise ValueError("it has no ANNOTATION_DOCUMENT")
        tiers = root.findall("TIER")
        spans = _aligned_spans(root)
        _add_referring_spans(tiers, spans)
        # ELAN's clock starts this far into the first of the linked media.
        media = root.find("HEADER/MEDIA_DESCRIPTOR")
        origin_ms = 0.0 if media is None else float(media.get("TIME_ORIGIN") or 0)
        found = []
        for tier in tiers:
            for item in tier.findall("ANNOTATION/*"):
                start, end = spans[item.attrib["ANNOTATION_ID"]]
                text = item.findtext("ANNOTATION_VALUE", "").strip()
                name = tier.attrib["TIER_ID"]
                found.append(Annotation(name, origin_ms + start, origin_ms + end, text))
        properties = {p.get("NAME", ""): p.text or "" for p in root.findall("HEADER/PROPERTY")}
        is_old = (root.get("DATE"), root.get("FORMAT")) == (_DATE, "3.0")
        return Document([tier.attrib["TIER_ID"] for tier in tiers], found, properties, is_old)
    except KeyError as error:
        raise StressFusionError(f"{path} is damaged: {error} cannot be resolved.") from error
    except (ET.ParseError, ValueError, LookupError) as error:
        raise StressFusionError(f"{path} is not an ELAN file: {error}.") from error
    except OSError as error:
        raise StressFusionError(f"Cannot read {path}: {error.strerror}.") from error


def _aligned_spans(root: ET.Element) -> dict[str, tuple[float, float]]:
    slots = [(s.attrib["TIME_SLOT_ID"], s.get("TIME_VALUE")) for s in root.iter("TIME_SLOT")]
    times = {name: float(value) for name, value in slots if value}
    ends = {}
    for tier in root.findall("TIER"):
        following = {}
        for item in tier.iter("ALIGNABLE_ANNOTATION"):
            first, last = item.attrib["TIME_SLOT_REF1"], item.attrib["TIME_SLOT_REF2"]
            ends[item.attrib["ANNOTATION_ID"]] = first, last
            following[first] = last
        for slot in [slot for slot in following if slot in times]:
            chain = [slot, following.pop(slot)]
            while chain[-1] not in times and chain[-1] in following:
                chain.append(following.pop(chain[-1]))
            if chain[-1] in times:
                _spread(chain, times)
    _spread([name for name, _ in slots], times)
    return {name: (times[first], times[last]) for name, (first, last) in ends.items()}


def _spread(slots: Sequence[str], times: dict[str, float]) -> None:
    """Space the slots that have no time evenly between those that do, as ELAN shows them."""
    timed = [number for number, slot in enumerate(slots) if slot in times]
    if not timed:
        return
    for low, high in zip([-1, *timed], [*timed, len(slots)], strict=True):
        start = times[slots[low]] if low >= 0 else 0.0
        end = times[slots[high]] if high < len(slots) else start
        for number in range(low + 1, high):
            times[slots[number]] = start + (end - start) * (number - low) / (high - low)


def _add_referring_spans(tiers: list[ET.Element], spans: dict[str, tuple[float, float]]) -> None:
    """A reference takes its parent's time, shared evenly with its siblings on the same tier."""
    families: dict[str, list[list[str]]] = {}
    for tier in tiers:
        after: dict[str, dict[str | None, list[str]]] = {}
        for item in tier.iter("REF_ANNOTATION"):
            siblings = after.setdefault(item.attrib["ANNOTATION_REF"], {})
            previous = item.get("PREVIOUS_ANNOTATION")
            siblings.setdefault(previous, []).append(item.attrib["ANNOTATION_ID"])
        for parent, siblings in after.items():
            ordered = siblings.pop(None, [])
            for name in ordered:
                ordered += siblings.pop(name, [])
            families.setdefault(parent, []).append(ordered)
    known = list(spans)
    for parent in known:
        start, end = spans[parent]
        for children in families.pop(parent, []):
            step = (end - start) / max(1, len(children))
            spans.update(
                (name, (start + i * step, start + (i + 1) * step))
                for i, name in enumerate(children)
            )
            known += children


def document(
    tiers: Mapping[str, str],
    vocabularies: Mapping[str, Sequence[str]],
    annotations: Sequence[Annotation],
    media: str | None = None,
    properties: Mapping[str, str] | None = None,
) -> str:
    """The text of an ELAN file. Each tier names the vocabulary that ELAN offers for it.

    The same arguments give the same text, so the date that the format requires is fixed.
    """
    from pympi import Elan

    eaf = Elan.Eaf(author="")
    eaf.adocument["DATE"] = _DATE
    eaf.remove_tier("default")
    if media:
        url = f"./{quote(os.fsencode(media))}"
        eaf.add_linked_file(url, url, mimetypes.guess_type(media)[0] or "unknown")
    eaf.add_language("und", lang_label="undetermined (und)")
    for name, words in vocabularies.items():
        eaf.add_linguistic_type(name)
        eaf.linguistic_types[name]["CONTROLLED_VOCABULARY_REF"] = name
        eaf.add_controlled_vocabulary(name)
        eaf.add_cv_description(name, "und")
        for word in words:
            eaf.add_cv_entry(name, f"{name}.{word}", [(word, "und", None)])
    for name, vocabulary in tiers.items():
        eaf.add_tier(name, vocabulary)
    # `Eaf.add_annotation` refuses a length of zero, and leaves the slots out of time order.
    edges = sorted(
        (round(time_ms), number, side)
        for number, item in enumerate(annotations)
        for side, time_ms in enumerate((item.start_ms, item.end_ms))
    )
    slots = {(number, side): eaf.generate_ts_id(time_ms) for time_ms, number, side in edges}
    for number, item in enumerate(annotations):
        aligned = eaf.tiers[item.tier][0]
        aligned[eaf.generate_annotation_id()] = slots[number, 0], slots[number, 1], item.text, None
    eaf.properties = [("lastUsedAnnotationId", eaf.maxaid), *(properties or {}).items()]
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{Elan.to_string(eaf)}'
