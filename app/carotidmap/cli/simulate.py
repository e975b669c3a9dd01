"""`carotidmap simulate`: a cohort whose truth is known."""

from argparse import Namespace

from carotidmap.cli.arguments import DESIGN, chosen, flag
from carotidmap.cli.output import check_writable
from carotidmap.cli.progress import progress
from carotidmap.core.errors import InputError
from carotidmap.simulation.cohort import Design, simulate
from carotidmap.simulation.files import write_cohort, write_vaults

VAULT_OPTIONS = ("subjects", "seed", "visits", "change", "repeats", "noise")


def main(options: Namespace) -> None:
    choices = chosen(options, list(DESIGN))
    design = Design(**choices)
    check_writable(options.output)
    with progress() as monitor:
        if options.layers:
            if unused := [name for name in choices if name not in VAULT_OPTIONS]:
                raise InputError(f"{flag(unused[0])} is for carotids, not layers")
            manifest = write_vaults(
                {name: getattr(design, name) for name in VAULT_OPTIONS}, options.output, monitor
            )
        else:
            manifest = write_cohort(simulate(design, monitor), options.output, monitor)
    print(f"The simulated cohort's manifest is {manifest}")
