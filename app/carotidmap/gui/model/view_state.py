"""What the user has chosen to look at. Every workspace shares it."""

from __future__ import annotations

from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any, TypedDict

from carotidmap.core.manifest import Artery, ScanKey
from carotidmap.gui.model.changes import NOTHING, Change

if TYPE_CHECKING:
    from carotidmap.core.arrays import Mask
    from carotidmap.figures.panels import Look, Shown
    from carotidmap.findings.groups import GroupResult


@dataclass(frozen=True, eq=False)
class ViewState:
    """Changed through `Session.choose`. A new field needs its line in `Choices` and in `Change` too.

    It is saved with the project (`saved_view`), so a field holds JSON values and tuples of them.
    """

    artery: Artery | None = None
    landmark: int | None = None  # the point that was clicked
    visits: tuple[str, str] | None = None  # of the subject's change; None is the first and the last
    per_year: bool = False
    measure: str | None = None  # mapped for the subject; None is the study's
    columns: tuple[Shown, Shown, Shown] = ("value", "value", "value")  # of the subject's three maps
    group_maps: tuple[str, ...] = ()  # () is the default
    group: GroupResult | None = (
        None  # the test of the plan's contrast on the maps shown; None until it is done
    )
    cluster: int | None = None  # one of `group.clusters`
    region: Mask | None = None  # (N,) the landmarks in the plan's regions
    before: bool = False  # show every map as it was before optimisation
    look: Look | None = None  # colours, ranges and overlay; read it as `Session.look`
    lumen: bool = False  # see the lumen through the wall
    cameras: dict[str, Any] | None = None  # read it as `LinkedMaps.chosen_camera`
    scan: ScanKey | None = None  # the one in Review
    figures: dict[str, Any] | None = None  # read it as `Session.figure_choices`
    workspace: str = ""  # the one in front

    @property
    def cluster_mask(self) -> Mask | None:
        """(N,) the landmarks of the chosen cluster."""
        return self.group.cluster_map == self.cluster if self.group and self.cluster else None

    def changes_from(self, earlier: ViewState) -> Change:
        changes = NOTHING
        for field in fields(self):
            if getattr(self, field.name) is not getattr(earlier, field.name):
                changes |= Change[field.name.upper()]
        return changes


class Choices(TypedDict, total=False):
    """The keywords of `Session.choose`."""

    artery: Artery | None
    landmark: int | None
    visits: tuple[str, str] | None
    per_year: bool
    measure: str | None
    columns: tuple[Shown, Shown, Shown]
    group_maps: tuple[str, ...]
    group: GroupResult | None
    cluster: int | None
    before: bool
    look: Look | None
    lumen: bool
    cameras: dict[str, Any] | None
    scan: ScanKey | None
    figures: dict[str, Any] | None
    workspace: str
