"""Which labels of a volume make up a boundary. What is ambiguous is asked about."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from carotidmap.core.errors import InputError
from carotidmap.core.manifest import Kind, Source
from carotidmap.core.text import first_few
from carotidmap.readers.files import IMPORTING, ending, fold, format_of, words
from carotidmap.readers.vocabulary import BRANCHES, FILLER, INNER, OUTER, PLAQUE, SIDES, only, role, tissue
from carotidmap.readers.volumes.formats import read_volume
from carotidmap.readers.volumes.volume import Segment, Volume

MOST_LABELS, MOST_LISTED = 2000, 150
NO_LABELS = "its voxels are not whole-number labels: is it an image or a probability map?"
WHOLE = 0.05  # how far from a whole number a label may lie, as when a file stores it scaled


def list_segments(path: Path) -> list[Segment]:
    """What can be chosen in a label volume or a DICOM structure set."""
    if format_of(path) != "structures":
        return read_labels(path)[1]
    with IMPORTING:
        from carotidmap.readers.dicom.structures import list_structures

    return list_structures(path)


def read_labels(path: Path) -> tuple[Volume, list[Segment]]:
    """A label volume, and its segments that are not empty."""
    if ending(path) == ".dcm" and not is_dicom_segmentation(path):
        raise InputError(
            "this DICOM file is not a segmentation (SEG or RTSTRUCT); an image goes under `image`"
        )
    volume = _with_whole_numbers(read_volume(path))
    present = []
    for layer, data in enumerate(volume.layers):
        flat = data.ravel("K")
        changes = np.flatnonzero(flat[1:] != flat[:-1]) + 1  # labels come in runs, so few need sorting
        values = np.unique(np.append(flat[changes], flat[0]))
        if len(values) > MOST_LABELS:
            raise InputError(NO_LABELS)
        present += [(layer, int(value)) for value in values if value]
    if volume.segments:
        segments = [segment for segment in volume.segments if (segment.layer, segment.code) in present]
    else:
        stacked = len({code for _, code in present}) == 1 < len(volume.layers)  # one mask in each layer
        segments = [Segment(layer + 1 if stacked else code, "", layer, code) for layer, code in present]
    if not segments:
        raise InputError("the volume is empty: no voxel is labelled")
    return volume, segments


def is_dicom_segmentation(path: Path) -> bool:
    with IMPORTING:
        from carotidmap.readers.dicom.frames import modality_of

    return modality_of(path) in ("SEG", "RTSTRUCT")


def _with_whole_numbers(volume: Volume) -> Volume:
    """Labels that are stored as floating point, perhaps scaled, and perhaps with NaN for the background."""
    if volume.layers.dtype.kind != "f":
        return volume
    labelled = (volume.layers != 0) & ~np.isnan(volume.layers)
    values = volume.layers[labelled]
    if np.isinf(values).any() or (not len(values) and np.isnan(volume.layers).any()):
        raise InputError("its voxels are not finite (NaN or infinite)")
    whole = np.rint(values)
    if len(values) and (np.abs(values - whole).max() > WHOLE or np.abs(whole).max() >= 2**31):
        raise InputError(NO_LABELS)
    layers = np.zeros_like(volume.layers, np.int16 if np.abs(whole).max(initial=0) < 2**15 else np.int32)
    layers[labelled] = whole
    return replace(volume, layers=layers)


def choose(
    segments: list[Segment], boundary: str, source: Source, side: str, kind: Kind, repairs: list[str]
) -> list[Segment]:
    """A boundary's segments; none if it is not in a `file` that need not hold it."""
    label, other = (source.outer_label, source.inner_label)[:: 1 if boundary == "outer" else -1]
    if label:
        chosen, absent = select(segments, label)
        repairs += [f"the volume has no label {term}" for term in absent]
        named_side = only(SIDES, (word for segment in chosen for word in words(segment.name)))
        if side and named_side not in ("", side):
            raise InputError(f"`side` is {side}, but the label {label} is named as the {named_side} artery")
        return chosen
    if named := recognise(segments, boundary, side):
        repairs += [
            f"counted the segment “{s.name}” as wall" for s in named if tissue(words(s.name)) == "plaque"
        ]
        return named
    name = words(segments[0].name)
    lone = len(segments) == 1 and (not side or only(SIDES, name) in ("", side))
    if source.file:
        return segments if lone and not other and boundary == "inner" and not role(name) else []
    if lone or kind == "layer":
        return segments
    raise InputError(ask(segments))


def select(segments: list[Segment], label: str) -> tuple[list[Segment], list[str]]:
    """As `matching`, but some segment must match."""
    chosen, absent = matching(segments, label)
    if not chosen:
        raise InputError(
            f"there is no label {label} in it; its labels are {first_few(segments, MOST_LISTED)}"
        )
    return chosen, absent


def matching(segments: list[Segment], label: str) -> tuple[list[Segment], list[str]]:
    """The segments of a union such as "101+107+111" or "wall + plaque", and its terms that match none."""
    whole = any(fold(segment.name) == fold(label) for segment in segments)
    chosen, absent = [], []
    for term in [label] if whole else filter(None, map(str.strip, label.split("+"))):
        found = [segment for segment in segments if fold(segment.name) == fold(term)]
        if not found and (value := re.fullmatch(r"(-?\d+)([.,]0+)?", term)):
            found = [segment for segment in segments if segment.value == int(value[1])]
            if len(found) > 1:
                raise InputError(
                    f"the label {term} is ambiguous: {first_few(found, MOST_LISTED)}. Give the segment's name"
                )
        chosen += found
        if not found:
            absent.append(term)
    return chosen, absent


def recognise(segments: list[Segment], boundary: str, side: str) -> list[Segment]:
    """The segments whose names say that they are the "inner" or "outer" boundary, on the right side.

    There may be one for each branch. Names that say more ("lumen, second try") or the same
    thing twice are not understood. Plaque components count as wall.
    """
    here = [s for s in segments if not side or only(SIDES, words(s.name)) in ("", side)]
    found = [s for s in here if role(words(s.name)) == boundary]
    known = {*SIDES, *BRANCHES, *FILLER, *INNER, *OUTER, "and", "plus", *PLAQUE}
    branches = {only(BRANCHES, words(s.name)) for s in found}
    if len(branches) < len(found) or any(set(words(s.name)) - known for s in found):
        raise InputError(ask(segments))
    if found and boundary == "outer":
        found += [s for s in here if s not in found and PLAQUE & set(words(s.name))]
    return found


def ask(segments: list[Segment]) -> str:
    return (
        f"the labels are ambiguous: it has {first_few(segments, MOST_LISTED)}. Say which to use under "
        "`lumen_label` and `wall_label` (`outer_label` and `inner_label` for a layer); 1+2 is a union"
    )
