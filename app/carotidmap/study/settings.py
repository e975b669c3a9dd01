"""Every choice that an analysis makes. Imports nothing heavy: `--help` is built from it."""

from dataclasses import dataclass, field, fields
from typing import Any

from carotidmap.core.errors import InputError

STATISTICAL = ("rescan_sd", "rescan_mean_sd", "permutations")
"""The settings that no map depends on."""


def _setting(default: Any, label: str, text: str, **more: Any) -> Any:
    """`more` holds `type`, `choices` or `limits`, `unit`, and `kind` if one kind of study alone uses it."""
    return field(default=default, metadata={"label": label, "help": text, "type": str, **more})


@dataclass(frozen=True, kw_only=True)
class Settings:
    """None leaves a choice to the study; a result's settings show what was chosen."""

    method: str | None = _setting(
        None,
        "Method",
        "How points are matched. paired registers each artery's visits, then runs mdl; it is the default "
        "when there are several visits. mdl minimises description length with smooth warps. published is "
        "the papers' steepest descent. arc-length keeps the initial map.",
        choices=("paired", "mdl", "published", "arc-length"),
    )
    thickness: str | None = _setting(
        None,
        "Thickness",
        "How thickness is measured. Carotids: normal (default; unaffected by neck posture) or in-plane "
        "(as published). Layers: radial (default where the layer is star-shaped), normal or closest.",
        choices=("normal", "in-plane", "radial", "closest"),
    )
    thickness_weight: float | None = _setting(
        None,
        "Thickness weight ξ",
        "Weight of the thickness gradient in the description length: 0, or 1 for a layer study with one "
        "visit. Above 0 it can align a real change away.",
        type=float,
        limits=(0, 100),
    )
    spacing: float = _setting(
        0.3,
        "Landmark spacing",
        "Distance between landmarks on the template.",
        type=float,
        limits=(0.1, 2),
        unit="mm",
        kind="carotid",
    )
    cca_length: float | None = _setting(
        None,
        "CCA length",
        "Length of CCA to map. By default, all that was traced; the paper maps 15 mm.",
        type=float,
        limits=(3, 60),
        unit="mm",
        kind="carotid",
    )
    ica_length: float | None = _setting(
        None,
        "ICA length",
        "Length of ICA to map. By default, all that was traced; the paper maps 10 mm.",
        type=float,
        limits=(2, 60),
        unit="mm",
        kind="carotid",
    )
    landmarks: int | None = _setting(
        None,
        "Landmarks",
        "Roughly how many landmarks a disk or sphere has. By default 600, or more for a folded surface.",
        type=int,
        limits=(12, 50_000),
        kind="layer",
    )
    master_surface: str = _setting(
        "outer",
        "Master surface",
        "The surface that carries the landmarks; the other's follow from the thickness.",
        choices=("outer", "inner"),
        kind="layer",
    )
    master: str | None = _setting(
        None,
        "Master scan",
        "The scan whose landmarks the published method holds still, as subject/side/visit or any part of "
        "that which names one scan. By default, the scan nearest the mean shape.",
    )
    modes: int = _setting(
        200,
        "Warp modes",
        "Smooth fields for each direction that a warp is built from. More allow finer warps.",
        type=int,
        limits=(4, 300),
    )
    max_iterations: int = _setting(
        3000, "Most iterations", "The optimiser stops here at the latest.", type=int, limits=(1, 100_000)
    )
    tolerance: float = _setting(
        1e-3,
        "Tolerance",
        "The optimiser stops when an iteration gains less description length than this.",
        type=float,
        limits=(0, 10),
    )
    measure: str | None = _setting(
        None,
        "Measure",
        "The map that statistics are run on: thickness; radius in a lumen-only study; calcification, lipid, "
        "haemorrhage or intensity where the scans have them; or the name of values stored on the meshes.",
    )
    rescan_sd: float | None = _setting(
        None,
        "Rescan SD",
        "Standard deviation of one scan's thickness error that its repeated tracings share (gain, angle, "
        "cardiac phase). By default each artery's error is learned from its own scans; a value given here, "
        "as from a rescan study, is the least that is allowed for.",
        type=float,
        limits=(0, 10),
        unit="mm",
    )
    rescan_mean_sd: float | None = _setting(
        None,
        "Rescan SD of the mean",
        "Standard deviation of one scan's mean thickness between rescans, which diffuse change is tested "
        "against. By default, a published 8.1 % of the mean, or what the study's own arteries show.",
        type=float,
        limits=(0, 10),
        unit="mm",
    )
    permutations: int = _setting(
        2000,
        "Permutations",
        "Most permutations for a group test; with fewer possible, all are used.",
        type=int,
        limits=(99, 1_000_000),
    )

    def __post_init__(self) -> None:
        for setting in fields(self):
            value, about = getattr(self, setting.name), setting.metadata
            if value is None:
                continue
            if "choices" in about and value not in about["choices"]:
                raise InputError(
                    f"{setting.name} must be one of {', '.join(about['choices'])}, not {value!r}"
                )
            if "limits" in about and not about["limits"][0] <= value <= about["limits"][1]:
                low, high = about["limits"]
                raise InputError(f"{setting.name} must be between {low:,} and {high:,}, not {value:g}")
