"""The maps of a group's result."""

from dataclasses import replace

import numpy as np

from carotidmap.core.arrays import Floats, nanmean
from carotidmap.core.text import sentence
from carotidmap.figures.panels import GROUP_OVERLAYS, GroupView, Look, Overlay, Panel
from carotidmap.figures.privacy import group_notes
from carotidmap.figures.scales import Scale
from carotidmap.findings.groups import GroupResult
from carotidmap.findings.quantities import Quantity, measure
from carotidmap.study.model import MappedStudy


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
        spread = mapped.maps.variability
        return Panel(title, spread, shape, look.rising(name, spread), Quantity("RMS deviation", "mm", 2))
    if name == "n":
        scale = Scale(look.sequential, *look.ranges.get(name, (0, max(len(result.subjects), 1))), name)
        return Panel(title, result.n.astype(float), shape, scale, Quantity("People", "", 0))

    arms = [
        result.values[np.array(result.arms, str) == arm] for arm in contrast.arms if not contrast.covariate
    ]
    shown = np.isfinite(result.effect) | np.isnan(result.effect).all()  # an arm ends where the effect does
    means = {
        role: np.where(shown, nanmean(arm), np.nan)
        for role, arm in zip(("compared", "reference"), arms, strict=False)
    }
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
        return replace(
            panel,
            caption=" ".join(group_notes(mapped, result, name.endswith("published")))
            or "Too few people for this map.",
        )
    if name not in ("effect", "effect_size") or look.overlay == "none" or not contrast.tests_anything:
        return panel
    overlay: Overlay = "published" if look.overlay == "published" else "default"
    p, mask = (
        (result.p, result.significant) if overlay == "default" else (result.p_published, result.published)
    )
    if np.isnan(p).all():
        return replace(
            panel, caption=" ".join(group_notes(mapped, result, overlay == "published")) or caption
        )
    return replace(panel, significant=mask, significance=GROUP_OVERLAYS[overlay], style=look.style)
