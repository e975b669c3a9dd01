"""Through the `carotidmap` command: each time is that of a whole process."""

import sys

import pandas as pd

from carotidmap.cli.arguments import flag
from tests.benchmarks.speed.inputs import FORMATS
from tests.benchmarks.speed.timing import METHODS, PRIMARY, SECONDARY, run


def carotidmap(*arguments):
    """Run it, and give its peak memory in GB."""
    return run([sys.executable, "-m", "carotidmap", *arguments])[0].memory


def _without_last(folder, path):
    rows = pd.read_csv(folder / "study.csv")[:-1]
    rows.assign(file=[folder / name for name in rows["file"]]).to_csv(path, index=False)
    return path


def study(folder, scratch, times):
    analyse, project = (
        ("run", folder, "-o", scratch / "out", "--no-figures"),
        scratch / "out" / "study.carotid",
    )
    with times.of("`--help`"):
        carotidmap("--help")
    with times.of("`check`"):
        carotidmap("check", folder)
    with times.of("Files to results"):
        times["Its peak memory, GB"] = carotidmap(*analyse)
    with times.of("Applying an analysis plan"):
        carotidmap(
            *analyse, "--primary", PRIMARY, "--secondary", SECONDARY, "--write-plan", scratch / "plan.toml"
        )
    with times.of("Again with a new rescan SD"):
        carotidmap(*analyse, "--rescan-sd", 0.2)
    with times.of("Every figure"):
        carotidmap("run", project, "-o", scratch / "figures")
    with times.of("Exporting the data"):
        carotidmap("run", project, "-o", scratch / "data", "--no-figures", "--export", "xlsx", "mat", "vtp")
    for feature, choices in METHODS.items():
        with times.of(feature):
            carotidmap(*analyse, *(part for name, value in choices.items() for part in (flag(name), value)))
    fewer = _without_last(folder, scratch / "fewer.csv")
    carotidmap("run", fewer, "-o", scratch / "out", "--no-figures")
    with times.of("Adding a scan to a frozen study"):
        carotidmap("run", folder, "-o", scratch / "more", "--no-figures", "--frozen", project)


def images(folder, scratch, times):
    analyse = ("run", folder, "-o", scratch, "--no-figures")
    with times.of("Segmentations with components and images, to results"):
        carotidmap(*analyse)
    with times.of("Again for calcification"):
        carotidmap(*analyse, "--measure", "calcification")


def layers(folder, scratch, times):
    with times.of("Skull vaults, files to results"):
        carotidmap("run", folder, "-o", scratch, "--no-figures")


def formats(folder, scratch, times):
    for name in FORMATS:
        with times.of(name):
            carotidmap("run", folder / f"{name}.csv", "-o", scratch / name, "--no-figures")
