"""Each arm's mean at each visit."""

import numpy as np
import pandas as pd

from carotidmap.findings.biomarkers import biomarker_names
from carotidmap.findings.contrasts import default_contrast
from carotidmap.findings.people import in_doubt
from carotidmap.findings.selection import years_of
from carotidmap.statistics.pointwise import Estimate
from carotidmap.study.model import MappedStudy

_WHERE = ["region", "biomarker", "group", "visit"]
COLUMNS = [
    *_WHERE,
    "years",
    "people",
    "visit_mean",
    "lower",
    "upper",
    "change",
    "change_lower",
    "change_upper",
]


def visit_means(mapped: MappedStudy, table: pd.DataFrame) -> pd.DataFrame:
    """From an `endpoint_values` table, one row for each region, biomarker, arm and visit, in time order.

    `visit_mean` is over the people who came, sides averaged. `change` is their mean change from the study's
    baseline visit. Each has its 95 % interval. `years` is their mean time since their own first visit.
    """
    names, visits = list(biomarker_names(mapped)), mapped.study.manifest.visits
    baseline = (default_contrast(mapped).visits or visits)[0]
    doubted = in_doubt(mapped)
    years = {
        mapped.keys[scan]: time
        for artery, scans in mapped.study.arteries.items()
        if artery not in doubted
        for scan, time in zip(scans, years_of(mapped, scans), strict=True)
    }
    times = pd.DataFrame(
        [(*key, time) for key, time in years.items()], columns=["subject", "side", "visit", "years"]
    )
    labels = ["subject", "side", "visit", "group", "region", "years"]
    scans = table.merge(times).melt(labels, names, "biomarker", "value").dropna(subset="value")
    if scans.empty:
        return pd.DataFrame(columns=COLUMNS)
    artery = [scans[name] for name in ("subject", "side", "region", "biomarker")]
    scans["change"] = scans["value"] - scans["value"].where(scans["visit"] == baseline).groupby(
        artery
    ).transform("max")
    orders = {"region": table["region"].unique(), "biomarker": names, "visit": visits}
    scans = scans.astype({name: pd.CategoricalDtype(order) for name, order in orders.items()})
    people = scans.groupby([*_WHERE, "subject"], observed=True)[["years", "value", "change"]].mean()
    arms = people.groupby(_WHERE, observed=True)
    means, errors, counts = arms.mean(), arms.sem(), arms.count()
    found = pd.DataFrame({"years": means["years"], "people": counts["value"]})
    for source, name, prefix in (("value", "visit_mean", ""), ("change", "change", "change_")):
        freedom = np.maximum(counts[source].to_numpy() - 1, 1)
        margin = Estimate(means[source].to_numpy(), errors[source].to_numpy(), freedom).margin
        found[name] = means[source]
        found[f"{prefix}lower"], found[f"{prefix}upper"] = means[source] - margin, means[source] + margin
    return found.reset_index().astype(dict.fromkeys(_WHERE, str))[COLUMNS]
