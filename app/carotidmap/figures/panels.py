"""What each map shows. The window and the exported figures both draw from these descriptions."""

from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from carotidmap.core.arrays import Floats, Ints, Mask, known_mean
from carotidmap.core.errors import InputError
from carotidmap.core.manifest import Artery
from carotidmap.figures.meshes import landmark_normals
from carotidmap.figures.scales import DIVERGING, SEQUENTIAL, Scale, Style, sequential_range, symmetric_range
from carotidmap.study.change import SubjectChange, subject_change
from carotidmap.study.groups import GroupResult
from carotidmap.study.model import MappedStudy
from carotidmap.study.quantities import Quantity, measure
from carotidmap.study.selection import measured

Overlay = Literal["none", "default", "beyond tracing error", "published"]
Shown = Literal["value", "se", "detectable"]

SUBJECT_OVERLAYS: dict[Overlay, str] = {
    "none": "",
    "default": "Significant (false discovery rate 5 %)",
    "beyond tracing error": "Beyond tracing error (ignores rescan error)",
    "published": "Published test (p < 0.05, uncorrected)",
}
GROUP_OVERLAYS: dict[Overlay, str] = {
    "none": "",
    "default": "Significant (family-wise corrected, 5 %)",
    "published": SUBJECT_OVERLAYS["published"],
}


@dataclass(frozen=True, eq=False)
class Panel:
    """One map, to be drawn on its 3D shape or on the flat template."""

    title: str
    values: Floats  # (N,) NaN where unknown
    shape: Floats  # (N, 3) mm in the standard frame; NaN where the scan does not reach
    scale: Scale
    quantity: Quantity
    scan: int | None = None  # the place in `MappedStudy.keys` of the scan whose shape it is; None for a mean
    significant: Mask | None = None  # (N,); None without an overlay, or where no test was possible
    significance: str = ""  # what `significant` marks
    style: Style = "outline"
    caption: str = ""  # the error model, or why the map or its overlay is empty

    @property
    def label(self) -> str:
        """For the colour bar, with the unit."""
        return str(self.quantity)

    @property
    def empty(self) -> bool:
        return not np.isfinite(self.values).any()

    @property
    def colours(self) -> Ints:
        """(N, 4) uint8 RGBA of the landmarks."""
        return self.scale.colours(self.values, self.significant, self.style)

    @property
    def outlined(self) -> Mask | None:
        """The landmarks to draw a line round, if any."""
        return self.significant if self.style == "outline" else None

    @property
    def binary(self) -> bool:
        """True if the map is black and white, so that a colour bar would mean nothing."""
        return self.significant is not None and self.style == "black and white"

    def readout(self, landmark: int) -> str:
        """The value at a landmark, with its unit."""
        value = float(self.values[landmark])
        return "no data" if np.isnan(value) else f"{self.quantity.format(value)} {self.quantity.unit}".strip()


@dataclass(frozen=True)
class Look:
    """How maps are coloured and marked."""

    overlay: Overlay = "default"
    style: Style = "outline"
    sequential: str = SEQUENTIAL[0]
    diverging: str = DIVERGING[0]
    ranges: dict[str, tuple[float, float]] = field(default_factory=dict)  # by `Scale.key`

    def __post_init__(self) -> None:
        for low, high in self.ranges.values():
            if not -np.inf < low < high < np.inf:
                raise InputError(f"a colour range must rise, not run from {low:g} to {high:g}")

    def rising(self, key: str, values: Floats) -> Scale:
        """A sequential scale that spans `values`, unless its range is overridden."""
        return Scale(self.sequential, *(self.ranges.get(key) or sequential_range(values)), key)

    def signed(self, key: str, values: Floats, least: float = 0.0) -> Scale:
        """A diverging scale. It is symmetric about zero even when overridden."""
        limit = max(map(abs, self.ranges.get(key) or symmetric_range(values, least)))
        return Scale(self.diverging, -limit, limit, key)


@dataclass(frozen=True)
class SubjectView:
    """One artery: an earlier visit, a later visit and the change."""

    artery: Artery
    visits: tuple[str, str] | None = None  # by default the first and the last
    per_year: bool = False
    measure: str | None = None  # a name in `maps.values`; by default the study's
    shown: tuple[Shown, Shown, Shown] = ("value", "value", "value")  # "detectable" is for the change alone
    look: Look = field(default_factory=Look)


@dataclass(frozen=True)
class GroupView:
    """Some maps of a `GroupResult`."""

    maps: tuple[str, ...] = ()  # keys of `group_maps`; by default `default_group_maps`
    look: Look = field(default_factory=Look)


def sentence(text: str) -> str:
    """With a capital first letter, and the rest as it is."""
    return text[:1].upper() + text[1:]


def with_measure(mapped: MappedStudy, name: str | None) -> MappedStudy:
    """The study with another of its maps as the measure. The rescan SD belongs to the old one, and goes."""
    if name in (None, mapped.settings.measure):
        return mapped
    return replace(mapped, settings=replace(mapped.settings, measure=name, rescan_sd=None))


def subject_panels(mapped: MappedStudy, view: SubjectView) -> tuple[Panel, Panel, Panel]:
    """Earlier visit, later visit and change. One that cannot be shown is `empty`; its caption says why."""
    mapped, look = with_measure(mapped, view.measure), view.look
    result, own = (
        subject_change(mapped, view.artery, view.visits, view.per_year),
        mapped.study.arteries[view.artery],
    )
    first, last = (0, -1) if not result.scans else (own.index(result.scans[0]), own.index(result.scans[-1]))
    about, scans = measure(mapped), measured(mapped, own)
    values, scale = scans.value, look.rising("value", scans.value)
    if mapped.settings.measure is None:
        values, about = _offsets(mapped, own), Quantity("height above the mean shape", "mm", 2)
        scale = look.signed("value", values)
    errors = look.rising(
        "se", np.stack([*scans.se, *[result.se] * (view.shown[2] == "se" and not view.per_year)])
    )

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
    if view.shown[2] == "se":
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
    normals = landmark_normals(mapped.template, mapped.mean_shape)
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
    tested = np.isfinite(result.p if look.overlay == "default" else result.p_published).any()
    masks = {
        "default": result.significant,
        "beyond tracing error": result.beyond_tracing,
        "published": result.published,
    }
    significant = masks.get(look.overlay) if tested else None
    caption = result.error_model if np.isfinite(result.se).any() else " ".join(result.notes[:1])
    if view.shown[2] == "detectable":
        quantity = Quantity("Smallest detectable change", result.unit, 2)
        scale = look.rising("detectable", result.detectable)
        return Panel(
            quantity.label, result.detectable, later.shape, scale, quantity, later.scan, caption=caption
        )
    if (
        view.shown[2] == "value"
        and look.overlay not in ("none", "default")
        and np.isfinite(result.change).any()
    ):
        caption = "Tracing error only" if tested else " ".join(result.notes[-1:])
    return Panel(
        "Change a year" if view.per_year else "Change",
        result.change,
        later.shape,
        look.signed(key, result.change, float(known_mean(result.detectable))),
        Quantity(f"Change in {about.label}", result.unit, 2),
        later.scan,
        significant,
        "" if significant is None else SUBJECT_OVERLAYS[look.overlay],
        look.style,
        caption,
    )


def group_maps(mapped: MappedStudy, result: GroupResult) -> dict[str, str]:
    """The maps that a group result has: each one's key and title."""
    contrast = result.contrast
    if mapped.settings.measure is None:
        return {"variability": "Shape variability"}
    mean = {"change": "Mean change", "rate": "Mean change a year", "value": "Mean"}[contrast.outcome]
    maps = {"effect": f"Slope on {contrast.covariate}" if contrast.covariate else mean}
    if len(contrast.arms) == 2:
        maps = {
            "effect": "Difference",
            "compared": sentence(contrast.arms[0]),
            "reference": sentence(contrast.arms[1]),
        }
    maps |= {"se": "Standard error", "lower": "95 % CI, lower bound", "upper": "95 % CI, upper bound"}
    if contrast.tests_anything:
        maps |= {"effect_size": "Effect size", "p": "Corrected p-value"}
    if np.isfinite(result.p_published).any():
        maps |= {"se_published": "Published standard error", "p_published": "Published p-value"}
    return maps | {"n": "People measured", "variability": "Shape variability"}


def default_group_maps(mapped: MappedStudy, result: GroupResult) -> tuple[str, ...]:
    """Up to three maps: both arms and their difference, or an effect and its precision."""
    have = group_maps(mapped, result)
    if "compared" in have:
        return "reference", "compared", "effect"
    third = "p" if "p" in have else "n" if np.ptp(result.n) else "variability"
    return ("effect", "se", third) if "effect" in have else tuple(have)


def outcome_scale(
    mapped: MappedStudy, result: GroupResult, values: Floats, look: Look
) -> tuple[Scale, Quantity]:
    """The scale and label for people's own values (`result.values`), or for means of them."""
    about, outcome = measure(mapped), result.contrast.outcome
    if outcome == "value":
        return look.rising("value", values), replace(about, label=sentence(about.label))
    unit = f"{about.unit} a year".strip() if outcome == "rate" else about.unit
    return look.signed(outcome, values), Quantity(f"Change in {about.label}", unit, 2)


def group_panels(
    mapped: MappedStudy, result: GroupResult, view: GroupView | None = None
) -> tuple[Panel, ...]:
    """The maps of `view` on the mean shape; the default ones if the result lacks any of them."""
    view, titles = view or GroupView(), group_maps(mapped, result)
    names = view.maps if view.maps and set(view.maps) <= set(titles) else default_group_maps(mapped, result)
    return tuple(_group_panel(mapped, result, name, titles[name], view.look) for name in names)


def _group_panel(mapped: MappedStudy, result: GroupResult, name: str, title: str, look: Look) -> Panel:
    contrast, shape = result.contrast, mapped.mean_shape
    if name == "variability":
        spread = np.sqrt(known_mean(((mapped.maps.shapes - shape) ** 2).sum(2)))
        return Panel(title, spread, shape, look.rising(name, spread), Quantity("RMS deviation", "mm", 2))
    if name == "n":
        scale = Scale(look.sequential, *look.ranges.get(name, (0, max(len(result.subjects), 1))), name)
        return Panel(title, result.n.astype(float), shape, scale, Quantity("People", "", 0))

    arms = [
        result.values[np.array(result.arms, str) == arm] for arm in contrast.arms if not contrast.covariate
    ]
    means = dict(zip(("compared", "reference"), map(known_mean, arms), strict=False))
    values = means[name] if name in means else getattr(result, name)
    family = np.stack([result.lower, result.upper] if name in ("lower", "upper") else [result.effect])
    caption = ""
    if name in ("se", "se_published"):
        scale, quantity = look.rising("se", values), Quantity("Standard error", result.unit, 3)
    elif name in ("p", "p_published"):
        low, high = look.ranges.get(name, (0.001, 1))
        scale = Scale(look.sequential, max(low, 1e-12), max(high, 1e-11), name, log=True, reverse=True)
        quantity = Quantity(title, "", 3)
    elif name == "effect_size":
        scale, quantity = look.signed(name, values, 1.0), Quantity("Cohen's d", "", 2)
    elif contrast.covariate:
        scale, quantity = look.signed("slope", family), Quantity("Slope", result.unit, 3)
    elif contrast.outcome == "value" and len(arms) == 2 and name not in means:
        scale, quantity = (
            look.signed("difference", family),
            Quantity(f"Difference in {measure(mapped).label}", result.unit, 2),
        )
    else:
        family = np.stack(
            [*means.values(), *(family if contrast.outcome != "value" or len(arms) < 2 else ())]
        )
        scale, quantity = outcome_scale(mapped, result, family, look)
    if name in means:
        caption = f"n = {len(arms[name == 'reference'])}"
    elif name == "effect":
        caption = f"n = {len(result.subjects)}"
    panel = Panel(title, values, shape, scale, quantity, caption=caption)
    if panel.empty:
        return replace(panel, caption=" ".join(result.notes) or "Too few people for this map.")
    if name not in ("effect", "effect_size") or look.overlay == "none" or not contrast.tests_anything:
        return panel
    overlay: Overlay = "published" if look.overlay == "published" else "default"
    p, mask = (
        (result.p, result.significant) if overlay == "default" else (result.p_published, result.published)
    )
    if np.isnan(p).all():
        return replace(panel, caption=" ".join(result.notes) or caption)
    return replace(panel, significant=mask, significance=GROUP_OVERLAYS[overlay], style=look.style)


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
