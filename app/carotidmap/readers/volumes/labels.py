"""Which labels of a volume make up a boundary. What is ambiguous is asked about."""

import re
from pathlib import Path

import numpy as np

from carotidmap.core.errors import InputError
from carotidmap.core.text import first_few
from carotidmap.readers.files import ending, fold, words
from carotidmap.readers.vocabulary import BRANCHES, FILLER, INNER, OUTER, PLAQUE, SIDES, only, role
from carotidmap.readers.volumes.formats import Segment, Volume, is_dicom_segmentation, read_volume

MOST_LABELS, MOST_LISTED = 2000, 150


def read_labels(path: Path) -> tuple[Volume, list[Segment]]:
    """A label volume, and its segments that are not empty."""
    if ending(path) == ".dcm" and not is_dicom_segmentation(path):
        raise InputError("this DICOM file is not a segmentation (SEG); an image goes under `image`")
    volume = read_volume(path)
    present = []
    for layer, data in enumerate(volume.layers):
        flat = data.ravel("K")
        changes = np.flatnonzero(flat[1:] != flat[:-1]) + 1  # labels come in runs, so few need sorting
        values = np.unique(np.append(flat[changes], flat[0])).astype(float)
        if not np.isfinite(values).all():
            raise InputError("some voxels are not finite (NaN or infinite)")
        if len(values) > MOST_LABELS or (values % 1).any():
            raise InputError("its voxels are not whole-number labels: is it an image or a probability map?")
        present += [(layer, int(value)) for value in values if value]
    if volume.segments:
        segments = [segment for segment in volume.segments if (segment.layer, segment.code) in present]
    else:
        stacked = len({code for _, code in present}) == 1 < len(volume.layers)  # one mask in each layer
        segments = [Segment(layer + 1 if stacked else code, "", layer, code) for layer, code in present]
    if not segments:
        raise InputError("the volume is empty: no voxel is labelled")
    return volume, segments


def select(segments: list[Segment], label: str) -> tuple[list[Segment], list[str]]:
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
        absent += [term] * (not found)
    if not chosen:
        raise InputError(
            f"there is no label {label} in it; its labels are {first_few(segments, MOST_LISTED)}"
        )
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
