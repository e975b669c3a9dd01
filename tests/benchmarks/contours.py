"""Shi et al.'s contours against the truth, over several cohorts: `python -m tests.benchmarks.contours`."""

import pandas as pd

from carotidmap.core.monitor import Monitor
from carotidmap.experiments.shi import OPTIMISERS, Experiment, against_truth
from carotidmap.simulation.contours import FAMILIES

SEEDS = range(1, 6)
"""None was looked at while the families were chosen."""


def main():
    cohorts = {
        (family, seed): against_truth(Experiment(50, 14, family, seed), Monitor())
        for family in FAMILIES
        for seed in SEEDS
    }
    table = pd.concat(cohorts, names=["family", "seed"])
    print(table.groupby(["family", "method", "optimiser"], sort=False).mean().round(2).to_string())
    wins = table.xs("coupled", level="method") < table.xs("separate", level="method")
    print(f"\nOf {len(SEEDS)} cohorts under each of {', '.join(OPTIMISERS)}, coupled is better in:")
    print(wins.groupby("family", sort=False).sum().to_string())


if __name__ == "__main__":
    main()
