"""Short looping films, as animated GIFs: a mode of shape, and a scan's grid as the optimiser converges."""

import io
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from carotidmap.core.arrays import Floats
from carotidmap.core.errors import InputError
from carotidmap.core.files import replacing
from carotidmap.core.manifest import SIMULATED, ScanKey
from carotidmap.core.monitor import Monitor, Step
from carotidmap.core.text import true_minus
from carotidmap.figures.drawing.marks import INCH, INK, Drawing
from carotidmap.figures.geometry.flat import flat_map
from carotidmap.figures.graphs import Graph, Series
from carotidmap.figures.pages.graph import colour_of, draw_graph
from carotidmap.figures.pages.grid import flat_aspect
from carotidmap.figures.pages.legends import BAR_ROW, draw_bar
from carotidmap.figures.pages.page import Page
from carotidmap.figures.pages.shapes import draw_shape, mode_lens
from carotidmap.figures.request import Request
from carotidmap.figures.saving import figure_bytes
from carotidmap.figures.shape_panels import SHOWN_SDS, mode_name, shape_panel
from carotidmap.findings.runs import run_labels
from carotidmap.findings.shape_scores import study_model
from carotidmap.storage.filenames import check_export
from carotidmap.study.model import MappedStudy
from carotidmap.study.optimising import optimise, unwarped

PIXELS_PER_MM, EM = 6, 3.0
MODE_WIDTH, GRID_WIDTH = 110, 190  # mm
MODE_FRAMES, GRID_FRAMES = 21, 40
MODE_PACE, GRID_LENGTH, PAUSE = 70, 4000, 1200  # milliseconds


def why_no_grid_film(mapped: MappedStudy) -> str:
    """Empty if there can be one."""
    if mapped.layout.frozen:
        return "Scans were added to a frozen template, so the run cannot be repeated."
    if mapped.outdated:
        return "Another version computed these maps, so the run cannot be repeated."
    return "" if len(mapped.correspondence.history) > 1 else "The optimiser has not run."


def save_mode_film(request: Request, path: str | Path, mode: int = 1) -> None:
    """Write a GIF in which the mean shape swings two standard deviations either way along a mode.

    Args:
        request: The study, with the colours and the camera to use.
        path: The file, ending in .gif.
        mode: Which one, counting from 1 as in `shape_scores`.

    Example:
        >>> import carotidmap as cm
        >>> from carotidmap.figures.request import Request
        >>> result = cm.analyze(cm.demo_study(subjects=2), spacing=1)
        >>> cm.save_mode_film(Request(result), "mode-1.gif")
    """
    mapped = request.mapped
    _check(mapped, path)
    count = len(study_model(mapped).shares) if mapped.keys[1:] else 0
    if mode not in range(1, count + 1):
        raise InputError(f"there is no mode {mode}; this study has {count}")
    model, lens, drawings = study_model(mapped), mode_lens(request, [mode - 1]), []
    for sds in -SHOWN_SDS * np.cos(np.linspace(0, np.pi, MODE_FRAMES)):
        page = _page(mapped, MODE_WIDTH)
        page.heading(mode_name(model, mode - 1), true_minus(f"{sds:+z.1f} SD"))
        panel = shape_panel(mapped, model.shape(mode - 1, sds), request.view.look)
        draw_shape(page, page.row(2.8, min(lens.aspect, 0.85) * page.inner), request, panel, lens, named=True)
        draw_bar(page, page.row(BAR_ROW), replace(panel, values=0 * panel.values))  # the same in every frame
        drawings.append(page.finish())
    frames = _frames(drawings, request.monitor)
    _write([*frames, *frames[-2:0:-1]], MODE_PACE, Path(path))


def save_grid_film(request: Request, path: str | Path, scan: ScanKey | None = None) -> None:
    """Write a GIF of one scan's grid and the description length as they converge.

    Only the end of a run is kept, so this runs the optimiser again, which takes as long as it first did.

    Args:
        request: The study.
        path: The file, ending in .gif.
        scan: One of the study's `keys`; by default the first whose landmarks move.

    Example:
        >>> import carotidmap as cm
        >>> from carotidmap.figures.request import Request
        >>> result = cm.analyze(cm.demo_study(subjects=2), spacing=1)
        >>> cm.save_grid_film(Request(result), "grid.gif")
    """
    mapped = request.mapped
    _check(mapped, path)
    if reason := why_no_grid_film(mapped):
        raise InputError(reason)
    scan = scan or mapped.keys[mapped.correspondence.master == 0]
    if scan not in mapped.keys:
        raise InputError(f"{scan} is not in the study")
    history, grids = replay(mapped, mapped.keys.index(scan), request.monitor)
    flat, (name, ink) = flat_map(mapped.template), run_labels(request.runs, mapped.settings)[-1]
    whole, drawings = Series(history[:, 0], history[:, 2], "faint"), []
    for iteration, displacement in grids.items():
        page, done = _page(mapped, GRID_WIDTH), history[history[:, 0] <= iteration]
        page.heading(f"{scan}: the grid as it converges", f"{name} · Iteration {iteration}")
        left, right = page.row(graphic=0.45 * page.inner).split(2, 2 * page.em)
        box = left.inset(*[0.6 * page.em] * 4).fitted(flat_aspect(mapped.template))
        page.lines(box.place(flat.grid_lines(displacement), flat.extent), colour_of(ink), 0.35)
        page.lines(box.place(flat.border, flat.extent), INK, 0.4)
        head = Series(done[-1:, 0], done[-1:, 2], ink, line=False, dots=True)
        curves = (whole, Series(done[:, 0], done[:, 2], ink), head)
        draw_graph(page, right, Graph("", "Iteration", "Description length", curves, counts=True))
        drawings.append(page.finish())
    frames = _frames(drawings, request.monitor)
    _write(frames, [PAUSE // 2, *[GRID_LENGTH // len(frames)] * (len(frames) - 2), PAUSE], Path(path))


class _Recorder(Monitor):
    """Keeps one scan's warp at some iterations, which are closer together early on, when most happens."""

    def __init__(self, scan: int, last: int, monitor: Monitor) -> None:
        self.scan, self.last, self.monitor = scan, last, monitor
        self.due = last * np.linspace(0, 1, GRID_FRAMES) ** 2
        self.grids: dict[int, Floats] = {}

    def progress(self, task: str, done: int, total: int) -> None:
        self.monitor.progress("Repeating the run", 0, 0)

    def iteration(self, step: Step) -> bool:
        self.progress("", 0, 0)
        if (self.due <= step.iteration).any():
            self.grids[step.iteration] = step.displacement()[self.scan].copy()
            self.due = self.due[self.due > step.iteration]
        return True


def replay(mapped: MappedStudy, scan: int, monitor: Monitor) -> tuple[Floats, dict[int, Floats]]:
    """Run the optimiser again as far as it went. Gives its history, and one scan's warp by iteration."""
    last = int(mapped.correspondence.history[-1, 0])
    settings, recorder = replace(mapped.settings, max_iterations=last), _Recorder(scan, last, monitor)
    start = replace(mapped, settings=settings, correspondence=unwarped(mapped.study, settings, mapped.layout))
    found = optimise(start, recorder).correspondence
    return found.history, recorder.grids | {int(found.history[-1, 0]): found.displacement[scan]}


def _check(mapped: MappedStudy, path: str | Path) -> None:
    if Path(path).suffix.lower() != ".gif":
        raise InputError("a film is saved as .gif", file=path)
    check_export(mapped.study, path)


def _page(mapped: MappedStudy, width: float) -> Page:
    page = Page(width, EM)
    if SIMULATED in mapped.study.manifest.notices:
        page.remark = "Simulated data"
    return page


def _frames(drawings: Sequence[Drawing], monitor: Monitor) -> list[Image.Image]:
    """On one palette, so that no colour flickers."""
    pictures = []
    for done, drawing in enumerate(drawings):
        monitor.progress("Drawing the film", done, len(drawings))
        pictures.append(
            Image.open(io.BytesIO(figure_bytes(drawing, "png", PIXELS_PER_MM * INCH))).convert("RGB")
        )
    some = np.concatenate([pictures[k] for k in (0, len(pictures) // 2, -1)])
    palette = Image.fromarray(some).quantize(256, Image.Quantize.MAXCOVERAGE)
    frames = [picture.quantize(palette=palette, dither=Image.Dither.NONE) for picture in pictures]
    colours = np.reshape(palette.getpalette() or [], (-1, 3)).astype(np.uint8)
    colours[np.asarray(frames[0])[0, 0]] = 255  # the nearest colour to the paper's may be a little grey
    for frame in frames:
        frame.putpalette(colours.tobytes())
    return frames


def _write(frames: list[Image.Image], milliseconds: int | list[int], path: Path) -> None:
    with replacing(path) as draft:
        frames[0].save(draft, "GIF", save_all=True, append_images=frames[1:], duration=milliseconds, loop=0)
