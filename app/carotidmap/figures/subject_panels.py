"""The maps of one artery: its visits, its change and its warp."""

from dataclasses import replace

import numpy as np

from carotidmap.core.arrays import Floats
from carotidmap.core.manifest import Artery
from carotidmap.core.text import sentence
from carotidmap.figures.panels import SUBJECT_OVERLAYS, Look, Panel, Shown, SubjectView
from carotidmap.figures.privacy import without_others
from carotidmap.figures.scales import Scale
from carotidmap.findings.change import SubjectChange, subject_change
from carotidmap.findings.pointwise_change import is_pointwise
from carotidmap.findings.quantities import Quantity, measure
from carotidmap.findings.selection import measured
from carotidmap.study.model import MappedStudy

POINTWISE = "Significant (by the test of release 0.1.0; false discovery rate 5 %)"
_MASKS = {"default": "significant", "beyond tracing error": "beyond_tracing", "published": "published"}
"""Of a `SubjectChange`, which works each out only when it is asked for."""


def with_measure(mapped: MappedStudy, name: str | None) -> MappedStudy:
    """The study with another of its maps as the measure. The rescan SD belongs to the old one, and goes."""
    if name in (None, mapped.settings.measure):
        return mapped
    return replace(
        mapped, settings=replace(mapped.settings, measure=name, rescan_sd=None, rescan_mean_sd=None)
    )


def change_in_view(mapped: MappedStudy, view: SubjectView) -> SubjectChange:
    return subject_change(with_measure(mapped, view.measure), view.artery, view.visits, view.per_year)


def subject_panels(
    mapped: MappedStudy, view: SubjectView, result: SubjectChange | None = None
) -> tuple[Panel, Panel, Panel]:
    """Earlier visit, later visit and change. One that cannot be shown is `empty`; its caption says why.

    `result` is `change_in_view`, for a caller that has it already.
    """
    result, own = result or change_in_view(mapped, view), mapped.study.arteries[view.artery]
    mapped, look = with_measure(mapped, view.measure), view.look
    first, last = (0, -1) if not result.scans else (own.index(result.scans[0]), own.index(result.scans[-1]))
    about, scans = measure(mapped), measured(mapped, own)
    values, scale = scans.value, look.rising("value", scans.value)
    if mapped.settings.measure is None:
        values, about = _offsets(mapped, own), Quantity("height above the mean shape", "mm", 2)
        scale = look.signed("value", values)
    shares_errors = view.shown[2] == "se" and not view.per_year
    errors = look.rising("se", np.stack([*scans.se, result.se]) if shares_errors else scans.se)

    def visit(place: int, shown: Shown) -> Panel:
        scan, named = own[place], replace(about, label=sentence(about.label))
        panel = Panel(
            sentence(mapped.keys[scan].visit) or "Scan",
            values[place],
            mapped.maps.shapes[scan],
            scale,
            named,
            scan,
        )
        if shown != "se":
            return panel
        panel = _as_error(panel, scans.se[place], errors)
        why = "A standard error needs repeated tracings." if panel.empty else "From repeated tracings"
        return replace(panel, caption=why)

    earlier, later = visit(first, view.shown[0]), visit(last, view.shown[1])
    if len(own) == 1:
        later = replace(later, title="Later visit", values=result.change, caption="There is only one visit.")
    change = _change(result, about, view, later)
    change = (
        replace(change, caption=without_others(mapped, view.artery, change.caption))
        if result.doubts
        else change
    )
    if view.shown[2] == "measured" and not view.per_year:
        change = replace(change, ends=(values[first], values[last]))
    if view.shown[2] == "se":
        change = replace(change, title="Change a year" if view.per_year else "Change")
        change = _as_error(change, result.se, look.rising("rate se", result.se) if view.per_year else errors)
    return earlier, later, change


def visit_panel(mapped: MappedStudy, artery: Artery, visit: str, look: Look) -> Panel:
    """One visit of an artery; empty if it missed that visit."""
    own = [mapped.keys[i].visit for i in mapped.study.arteries[artery]]
    other = next((name for name in own if name != visit), visit)
    panel = subject_panels(mapped, SubjectView(artery, (visit, other), look=look))[0]
    return panel if visit in own else replace(panel, values=panel.values * np.nan)


def _offsets(mapped: MappedStudy, scans: tuple[int, ...]) -> Floats:
    """(V, N) mm along the mean shape's outward normal: what a study of shape alone has to show."""
    normals = mapped.template.normals(mapped.mean_shape)
    return np.einsum("vni,ni->vn", mapped.maps.shapes[list(scans)] - mapped.mean_shape, normals)


def _as_error(panel: Panel, se: Floats, scale: Scale) -> Panel:
    quantity = Quantity("Standard error", panel.quantity.unit, 3)
    return replace(
        panel,
        title=f"{panel.title}, SE",
        values=se,
        scale=scale,
        quantity=quantity,
        significant=None,
        significance="",
    )


def _change(result: SubjectChange, about: Quantity, view: SubjectView, later: Panel) -> Panel:
    look, key = view.look, "rate" if view.per_year else "change"
    tested = np.isfinite(result.estimate if look.overlay in ("default", "none") else result.p_published).any()
    significant = getattr(result, _MASKS[look.overlay]) if tested and look.overlay in _MASKS else None
    caption = result.error_model if np.isfinite(result.se).any() else " ".join(result.notes[:1])
    if view.shown[2] == "detectable":
        quantity = Quantity("Smallest detectable change", result.unit, 2)
        scale = look.rising("detectable", result.detectable)
        return Panel(
            quantity.label, result.detectable, later.shape, scale, quantity, later.scan, caption=caption
        )
    if view.shown[2] != "se" and look.overlay not in ("none", "default") and np.isfinite(result.change).any():
        caption = "Tracing error only" if tested else " ".join(result.notes[-1:])
    how, values = (
        ("Measured", result.change) if view.shown[2] == "measured" else ("Estimated", result.estimate)
    )
    if np.isnan(values).all() or is_pointwise(result):  # with no estimate, the measurement still stands
        how, values = "Measured", result.change
    tests = SUBJECT_OVERLAYS | {"default": POINTWISE} if is_pointwise(result) else SUBJECT_OVERLAYS
    if is_pointwise(result) and look.overlay != "default":
        caption = ". ".join(filter(None, [caption.rstrip("."), "Analysed with release 0.1.0"]))
    title = f"{how} change" if np.isfinite(values).any() else "Change"
    return Panel(
        f"{title} a year" if view.per_year else title,
        values,
        later.shape,
        look.signed(key, values, result.smallest_detectable),
        Quantity(f"Change in {about.label}", result.unit, 2),
        later.scan,
        significant,
        "" if significant is None else tests[look.overlay],
        look.style,
        caption,
    )


def warp_panels(
    mapped: MappedStudy, before: Floats, scan: int, look: Look | None = None
) -> tuple[Panel, Panel]:
    """How far one scan's landmarks moved from the shape `before` (N, 3), and how their areas changed."""
    look, shape, template = look or Look(), mapped.maps.shapes[scan], mapped.template
    both = 0 * (shape + before)
    moved = np.linalg.norm(shape - before, axis=1)
    now, then = (
        np.where(area > 0, area, np.nan) for area in map(template.areas, (shape + both, before + both))
    )
    limit = max(look.ranges.get("area ratio", (0.5, 2.0))[1], 1.01)
    ratios = Scale(look.diverging, 1 / limit, limit, "area ratio", log=True)
    return (
        Panel(
            "Displacement",
            moved,
            shape,
            look.rising("displacement", moved),
            Quantity("Displacement", "mm", 2),
            scan,
        ),
        Panel(
            "Area distortion", now / then, shape, ratios, Quantity("Area after / area before", "", 2), scan
        ),
    )
