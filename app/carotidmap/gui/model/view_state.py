"""What the user has chosen to look at. Every workspace shares it."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from carotidmap.core.manifest import Artery

if TYPE_CHECKING:
    from carotidmap.core.arrays import Mask
    from carotidmap.figures.panels import Look, Shown
    from carotidmap.findings.contrasts import Contrast
    from carotidmap.findings.groups import GroupResult


@dataclass(frozen=True, eq=False)
class ViewState:
    """Changed through `Session.choose`, which announces each field by its name."""

    artery: Artery | None = None
    landmark: int | None = None  # the point that was clicked
    visits: tuple[str, str] | None = None  # of the subject's change; None is the first and the last
    per_year: bool = False
    measure: str | None = None  # mapped for the subject; None is the study's
    columns: "tuple[Shown, Shown, Shown]" = ("value", "value", "value")  # of the subject's three maps
    group_maps: tuple[str, ...] = ()  # () is the default
    contrast: "Contrast | None" = None  # of the group; None is the study's default
    group: "GroupResult | None" = None  # the test of `contrast` on the maps shown; None until it is done
    cluster: int | None = None  # one of `group.clusters`
    region: "Mask | None" = None  # (N,) drawn on the group's map
    before: bool = False  # show every map as it was before optimisation
    look: "Look | None" = None  # colours, ranges and overlay; read it as `Session.look`
    lumen: bool = False  # see the lumen through the wall

    @property
    def cluster_mask(self) -> "Mask | None":
        """(N,) the landmarks of the chosen cluster."""
        return self.group.cluster_map == self.cluster if self.group and self.cluster else None
