"""`carotidmap reproduce`: the experiments of the two papers, on simulated data."""

from argparse import Namespace
from typing import Any

from carotidmap.cli.output import check_writable
from carotidmap.cli.progress import progress
from carotidmap.core.manifest import Manifest
from carotidmap.experiments import chen_chiu, shi
from carotidmap.storage.results_folder import publishing

PAPERS = {"chen-chiu-2016": chen_chiu, "shi-2007": shi}
NO_INPUTS = Manifest("carotid", (), ())


def main(options: Namespace) -> None:
    """Each paper has a results folder of its own, so the first is kept if the second is interrupted."""
    check_writable(options.output)
    for name, experiment in PAPERS.items():
        with progress() as monitor, publishing(NO_INPUTS, options.output / name, fresh=True) as draft:
            headlines = experiment.run(draft, monitor)
        print(f"{name}, on simulated data:")
        _print(headlines)
    print(f"Results are in {options.output.absolute()}")


def _print(figures: dict[str, Any], indent: str = "  ") -> None:
    for label, value in figures.items():
        if isinstance(value, dict):
            print(f"{indent}{label}")
            _print(value, indent + "  ")
        else:
            print(f"{indent}{label}: {format(value, '.4g' if isinstance(value, float) else '')}")
