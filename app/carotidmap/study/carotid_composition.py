"""A carotid scan with what its labels and its image say of the wall."""

from collections.abc import Sequence
from dataclasses import replace

from carotidmap.carotid.composition import cap_notices, intensity_of
from carotidmap.carotid.scan import CarotidScan
from carotidmap.core.composition import HOUNSFIELD, Composition
from carotidmap.core.errors import InputError
from carotidmap.core.manifest import ScanRecord
from carotidmap.core.tracing import Tracing
from carotidmap.readers.files import IMPORTING


def composed(scan: CarotidScan, record: ScanRecord, tracings: Sequence[Tracing]) -> CarotidScan:
    """An image that cannot be read costs the scan its intensity, and not its thickness."""
    if len({tracing.plaque_only for tracing in tracings}) > 1:
        raise InputError("some of its tracings have an outer wall, and others only plaque")
    kept = [tracing for tracing in tracings if (tracing.repeat, tracing.reader) in scan.tracings]
    components = tuple(found for tracing in kept for found in tracing.components)
    notices, intensity = cap_notices(components), None
    if record.image and scan.wall:
        with IMPORTING:
            from carotidmap.readers.images import UNUSED_IMAGE, scan_image

        try:
            image = scan_image(record, "carotid", tracings[0])
            scale = record.image_scale or (HOUNSFIELD if image.is_hounsfield else "")
            scale = HOUNSFIELD if scale.casefold() in ("hu", "hounsfield") else scale
            intensity = intensity_of(scan, image.sample, float(sorted(image.spacing)[1]), scale)
        except InputError as error:
            notices += [f"{UNUSED_IMAGE}: {problem.file}: {problem.cause}." for problem in error.problems]
    composition = Composition(components, intensity, tracings[0].plaque_only)
    has_any = components or intensity or composition.plaque_only
    return replace(scan, composition=composition if has_any else None, notices=(*scan.notices, *notices))
