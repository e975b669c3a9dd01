"""Scans' images, read in a worker."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from importlib import import_module

from carotidmap.core.errors import InputError
from carotidmap.core.tracing import Space
from carotidmap.figures.geometry.grey_levels import has_image, image_note, image_of, kept_image
from carotidmap.gui.model.jobs import Job
from carotidmap.gui.model.session import Session
from carotidmap.readers.images import Image
from carotidmap.study.model import MappedStudy

PASSING = 0.1
"""Seconds to wait before reading, in case the user is only stepping past this subject."""


@dataclass(frozen=True, eq=False)
class Images:
    """By a scan's place in `MappedStudy.keys`."""

    read: dict[int, Image] = field(default_factory=dict)
    faults: dict[int, InputError] = field(default_factory=dict)
    waiting: tuple[int, ...] = ()

    @property
    def spaces(self) -> dict[int, Space]:
        return {scan: image.space for scan, image in self.read.items()}

    def note(self, mapped: MappedStudy, scan: int) -> str:
        """What to write on a scan's pane."""
        if scan in self.read:
            return image_note(mapped)
        if scan in self.waiting:
            return "Loading…"
        return "No image" if self.read or self.faults else ""


def load_images(
    session: Session,
    name: Hashable,
    mapped: MappedStudy,
    scans: Sequence[int],
    done: Callable[[Images], object],
) -> Images:
    """Those at hand now. If more are to be read, `done` gets them all, unless `name` is asked again first."""
    named = [scan for scan in scans if has_image(mapped, scan)]
    kept = {scan: image for scan in named if (image := kept_image(mapped, scan))}

    def work(job: Job) -> Images:
        if image_note(mapped):
            import_module("carotidmap.demo")  # it makes the images of a demo that was saved as a project
        found = Images()
        for scan in named:
            job.check()
            try:
                if image := image_of(mapped, scan):
                    found.read[scan] = image
            except InputError as error:
                found.faults[scan] = error
        return found

    session.reading.cancel(name)
    if waiting := tuple(scan for scan in named if scan not in kept):
        session.reading.start(name, work, done, after=PASSING)
    return Images(kept, waiting=waiting)
