"""The analysis plan: what a study sets out to test, fixed before its results are seen."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, fields, replace
from typing import Any, Literal, NamedTuple

from carotidmap.core.arrays import Mask
from carotidmap.core.errors import InputError
from carotidmap.core.files import numbered
from carotidmap.findings.biomarkers import WHOLE, biomarker_names, standard_regions
from carotidmap.findings.contrasts import Contrast, default_contrast
from carotidmap.findings.people import gather
from carotidmap.findings.regions import Region
from carotidmap.findings.selection import NO_TIMES, TOO_CLOSE
from carotidmap.study.model import MappedStudy

PRIMARY, SECONDARY, EXPLORATORY = "primary", "secondary", "exploratory"
LEARNED = "Learned"
"""The region in the row of the learned region."""
MOST_REGIONS = 50


class Endpoint(NamedTuple):
    """A biomarker in a region. As text it is `wall_volume` for the whole map, or `wall_volume:Bulb`."""

    biomarker: str
    region: str = WHOLE

    def __str__(self) -> str:
        return self.biomarker if self.region == WHOLE else f"{self.biomarker}:{self.region}"


def _endpoint(given: "Endpoint | str") -> Endpoint:
    biomarker, _, region = str(given if isinstance(given, str) else Endpoint(*given)).partition(":")
    return Endpoint("_".join(biomarker.lower().replace("-", " ").split()), region.strip() or WHOLE)


def _several(given: Iterable[Any]) -> tuple[Any, ...]:
    return (given,) if isinstance(given, str | Endpoint) else tuple(given)


@dataclass(frozen=True)
class Plan:
    """The endpoints, comparison, covariates and regions of an analysis. It names nobody and fits any study.

    Args:
        primary: The one endpoint that is tested at 5 %: an `Endpoint`, or text such as "wall_volume:Bulb".
        secondary: Endpoints whose p-values are corrected for their number. All others are exploratory.
        outcome: As in `Contrast`, like the next three. None leaves it to the study's default, so a plan can
            be written before the arms are known.
        visits: The earlier and the later visit, or one for its values.
        arms: An arm and its reference, one arm alone, or () for everyone.
        covariate: A number to test the outcome's association with.
        adjust: The covariates to adjust for.
        regions: Named regions, measured beside the template's own.

    Example:
        >>> Plan(primary="wall_volume", secondary=["max_value:Bulb"], adjust=["age"]).primary
        Endpoint(biomarker='wall_volume', region='Whole')
    """

    primary: Endpoint | None = None
    secondary: tuple[Endpoint, ...] = ()
    outcome: Literal["change", "rate", "value"] | None = None
    visits: tuple[str, ...] | None = None
    arms: tuple[str, ...] | None = None
    covariate: str = ""
    adjust: tuple[str, ...] = ()
    regions: tuple[Region, ...] = ()

    def __post_init__(self) -> None:
        primary = _endpoint(self.primary) if self.primary else None
        secondary = dict.fromkeys(map(_endpoint, _several(self.secondary)))
        tidy = {
            "primary": primary,
            "secondary": tuple(each for each in secondary if each != primary),
            "visits": None if self.visits is None else _several(self.visits),
            "arms": None if self.arms is None else _several(self.arms),
            "adjust": tuple(dict.fromkeys(_several(self.adjust))),
            "regions": tuple(self.regions),
        }
        for name, value in tidy.items():
            object.__setattr__(self, name, value)
        if self.outcome not in (None, "change", "rate", "value"):
            raise InputError(f"the outcome is change, rate or value, not {self.outcome!r}")
        if len(self.regions) > MOST_REGIONS:
            raise InputError(f"a plan holds at most {MOST_REGIONS} regions")

    def contrast(self, mapped: MappedStudy) -> Contrast:
        """The comparison that the plan makes in a study."""
        default = default_contrast(mapped)
        visits, outcome, arms = self.visits, self.outcome, self.arms
        if outcome is None:
            outcome = default.outcome if visits is None else "value" if len(visits) == 1 else "change"
        if visits is None and outcome == default.outcome:
            visits = default.visits
        elif visits is None:
            visits = mapped.study.manifest.visits[:1] if outcome == "value" else ()
        if arms is None:
            arms = () if self.covariate else default.arms
        return Contrast(outcome, visits, arms, self.covariate, self.adjust)

    def with_contrast(self, contrast: Contrast) -> "Plan":
        """The same plan with this comparison and its covariates."""
        return replace(self, **{field.name: getattr(contrast, field.name) for field in fields(Contrast)})

    def with_region(self, region: Region) -> "Plan":
        """The same plan with a region added, or put in the place of the one that has its name."""
        by_name = {each.name: each for each in (*self.regions, region)}
        return replace(self, regions=tuple(by_name.values()))

    def without_region(self, name: str) -> "Plan":
        """The same plan without a region, and without the endpoints that were measured in it."""
        return replace(
            self,
            primary=None if self.primary and self.primary.region == name else self.primary,
            secondary=tuple(each for each in self.secondary if each.region != name),
            regions=tuple(each for each in self.regions if each.name != name),
        )

    def with_region_renamed(self, old: str, new: str) -> "Plan":
        """The same plan with another name for a region, in its endpoints too."""

        def moved(endpoint: Endpoint) -> Endpoint:
            return endpoint._replace(region=new) if endpoint.region == old else endpoint

        return replace(
            self,
            regions=tuple(replace(each, name=new) if each.name == old else each for each in self.regions),
            primary=moved(self.primary) if self.primary else None,
            secondary=tuple(map(moved, self.secondary)),
        )

    def free_name(self, stem: str) -> str:
        """A name that none of the plan's regions has: the stem, or the stem and a number."""
        taken = {region.name.casefold() for region in self.regions}
        return next(name for name in numbered(stem, " ") if name.casefold() not in taken)

    def region_names(self, mapped: MappedStudy) -> list[str]:
        """The whole map, the template's parts, then the plan's regions. `InputError` if two share a name."""
        names = list(standard_regions(mapped))
        for region in self.regions:
            if region.name.casefold() in {name.casefold() for name in (*names, LEARNED)}:
                raise InputError(f"there is already a region called {region.name}; choose another name")
            names.append(region.name)
        return names

    def masks(self, mapped: MappedStudy) -> dict[str, Mask]:
        """The landmarks (N,) of each of the `region_names`."""
        masks = [*standard_regions(mapped).values(), *(each.mask(mapped.template) for each in self.regions)]
        return dict(zip(self.region_names(mapped), masks, strict=True))

    def checked(self, mapped: MappedStudy) -> "Plan":
        """The plan with its regions spelt as the study spells them. `InputError` if it does not fit."""
        regions = self.masks(mapped)

        def known(endpoint: Endpoint) -> Endpoint:
            biomarker = _spelt("biomarker", endpoint.biomarker, biomarker_names(mapped))
            return Endpoint(biomarker, _spelt("region", endpoint.region, regions))

        people = gather(mapped, self.contrast(mapped))
        if not people.sides and (why := {NO_TIMES, TOO_CLOSE} & set(people.left_out.values())):
            cause = f"nobody has a change a year: the arteries have {' or '.join(sorted(why))}"
            raise InputError(cause, file=mapped.study.manifest.path)
        primary = known(self.primary) if self.primary else None
        return replace(self, primary=primary, secondary=tuple(map(known, self.secondary)))

    def role(self, endpoint: Endpoint) -> str:
        """Whether an endpoint is primary, secondary or exploratory."""
        if endpoint == self.primary:
            return PRIMARY
        return SECONDARY if endpoint in self.secondary else EXPLORATORY


def _spelt(what: str, name: str, known: Collection[str]) -> str:
    for each in known:
        if each.casefold() == name.casefold():
            return each
    raise InputError(f"the plan names the {what} {name!r}, but the study has {', '.join(known)}")
