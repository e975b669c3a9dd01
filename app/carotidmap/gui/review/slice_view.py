"""One slice of the scan under review, in the image viewer's pane."""

import numpy as np
from PySide6.QtCore import Signal

from carotidmap.core.arrays import Floats
from carotidmap.core.motions import rigid, transform
from carotidmap.figures.geometry import reslice
from carotidmap.figures.geometry.components import component_outlines
from carotidmap.gui.images.display import Display
from carotidmap.gui.images.loading import Images, load_images
from carotidmap.gui.images.pane import Content, ImagePane
from carotidmap.gui.model.session import Session
from carotidmap.gui.review.anatomy import Anatomy, Slice
from carotidmap.study.model import MappedStudy

UNREADABLE = "#f2a900"
Marks = list[tuple[str, Floats]]


class SliceView(ImagePane):
    """It is turned as the viewer's cross-sections are. Points come and go in the slice's own x and y."""

    pointed = Signal(float, float)
    loaded = Signal()  # `images` changed

    def __init__(self, session: Session, display: Display) -> None:
        super().__init__(display)
        self.session, self.images = session, Images()
        self.scan: int | None = None  # its place in `mapped.keys`; None if it is excluded
        self._mapped: MappedStudy | None = None
        self._to_screen = np.eye(4)
        self.pressed.connect(self._point)

    def begin(self, anatomy: Anatomy | None) -> None:
        """Start reading the image of a scan; None leaves the pane empty."""
        mapped = self._mapped = self.session.mapped if anatomy else None
        self.scan = (
            mapped.keys.index(anatomy.key) if anatomy and mapped and anatomy.key in mapped.keys else None
        )
        self.session.reading.cancel(self)
        self.images = Images()
        if mapped and self.scan is not None:
            self.images = load_images(self.session, self, mapped, [self.scan], self._take_images)
        if anatomy is None:
            self.show_content(None)

    def _take_images(self, images: Images) -> None:
        self.images = images
        self.loaded.emit()

    @property
    def trouble(self) -> str:
        """Why there is no image. The file is not named, since its name may tell the visit."""
        return "".join(
            f"The image cannot be shown: {e.problems[0].cause}." for e in self.images.faults.values()
        )

    def show_slice(self, anatomy: Anatomy, cut: Slice, unreadable: Floats | None, marks: Marks) -> None:
        """`unreadable` holds segments (K, 2, 2), and `marks` a sign to write at each of some points."""
        mapped, scan, carotid = self._mapped, self.scan, anatomy.carotid
        image = None if scan is None else self.images.read.get(scan)
        pose = carotid.pose if carotid else np.eye(4)
        space = image.space if image else ""
        if mapped and not space and (own := mapped.study.scans.get(anatomy.key)):
            space = mapped.kind.space(own)
        left, right, bottom, top = anatomy.extent(cut.height)
        turn = reslice.seen_from_feet(pose, space) if carotid or space else np.eye(4)
        self._to_screen = rigid(turn[:3, :3], np.array([left + right, bottom + top, 0]) / 2)
        plane = (
            carotid.outer.plane_at(cut.height)
            if carotid
            else rigid(np.eye(3), np.zeros(3), np.array([0, 0, cut.height]))
        )
        to_file = np.linalg.inv(pose) @ plane @ np.linalg.inv(self._to_screen)
        turned = reslice.Slice(
            to_file,
            self.on_screen(cut.outer),
            self.on_screen(cut.inner),
            self.on_screen(cut.tracings),
            mark=np.full((2, 2), np.nan),
            components=component_outlines(mapped, scan, to_file) if mapped and scan is not None else {},
            letters=reslice.letters(to_file, space),
        )
        names = [(text, self.on_screen(np.array(at)[:2])) for text, at in (*cut.names, *marks)]
        content = Content(
            "slice",
            "across",
            turned,
            (right - left) / 2,
            image,
            dark=bool(image or self.images.waiting),
            note=self.images.note(mapped, scan) if mapped and scan is not None else "",
            lines=() if unreadable is None else ((self.on_screen(unreadable), UNREADABLE, 5),),
            names=tuple((text, (x, y)) for text, (x, y) in names),
        )
        self.show_content(content)

    def on_screen(self, points: Floats) -> Floats:
        """Points (..., 2) of the slice, in the pane's own plane."""
        return points @ self._to_screen[:2, :2].T + self._to_screen[:2, 3]

    def _point(self, x: float, y: float) -> None:
        self.pointed.emit(*transform(np.linalg.inv(self._to_screen), np.array([x, y, 0.0]))[:2])
