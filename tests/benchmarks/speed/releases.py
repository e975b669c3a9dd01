"""This checkout beside an earlier release, taking turns, on the work that people do most."""

import os
import statistics
import sys
import tempfile
from functools import partial
from pathlib import Path

import carotidmap
from tests.benchmarks.speed import inputs
from tests.benchmarks.speed.timing import Cost, figure, run

TODAY = Path(carotidmap.__file__).parents[1]
PAPERS_EXTENT = ("--cca-length", 15, "--ica-length", 10)
"""What 0.1.0 mapped by default, so that the work is the same."""
VISITS, MOST_EARLIER_VISITS = (2, 5, 10, 20), 10
"""Release 0.1.0 does not finish with more."""


def _python(app, *arguments):
    """As if installed: compiled modules are kept."""
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    return run([sys.executable, "-P", *arguments], environment | {"PYTHONPATH": str(app)})


def _command(study, options, app):
    with tempfile.TemporaryDirectory() as scratch:
        return _python(app, "-m", "carotidmap", "run", study, "-o", scratch, *options)[0]


def _probe(arguments, app):
    whole, printed = _python(app, Path(__file__).with_name("probes.py"), *arguments)
    return Cost(*map(float, printed.split()[-2:]), whole.memory)


class Comparison:
    """Each method in `ROWS` prints its lines of the table."""

    def __init__(self, earlier, root, repeats, large):
        self.apps, self.root, self.repeats, self.large = (earlier.resolve(), TODAY), root, repeats, large

    def _line(self, title, measure, repeats=None, earlier=True):
        costs = [[measure(app) for app in self.apps[not earlier :]] for _ in range(repeats or self.repeats)]
        *before, now = (
            Cost(*map(statistics.median, zip(*each, strict=True))) for each in zip(*costs, strict=True)
        )
        cells = [title]
        for old, new in zip(before[0] if before else [None] * 3, now, strict=True):
            cells += [figure(old) if old else "–", figure(new)]
        cells.insert(3, f"{before[0].seconds / now.seconds:.2f}" if before else "–")
        print("|", " | ".join(cells), "|", flush=True)

    def _run(self, title, scans, *options, **how):
        self._line(title, partial(_command, inputs.written("study", scans, self.root), options), **how)

    def warm_up(self):
        """Compiles whatever either release has not compiled yet."""
        for app in self.apps:
            _command(inputs.written("study", 6, self.root), (), app)

    def plain(self):
        self._run("`run`, 20 scans", 20, *PAPERS_EXTENT)

    def no_figures(self):
        self._run("`run --no-figures`, 20 scans", 20, *PAPERS_EXTENT, "--no-figures")

    def patient(self):
        self._run("One patient, from files to the page", 2, *PAPERS_EXTENT)

    def default_extent(self):
        self._run("`run`, 20 scans, each release's default extent", 20, repeats=1)
        self._run("The same with `--no-figures`", 20, "--no-figures")
        self._run("One patient at that extent", 2)

    def visits(self):
        first = inputs.written("visits", VISITS[0], self.root)
        for count in VISITS:
            measure = partial(_probe, ("register", first, inputs.written("visits", count, self.root)))
            self._line(f"Mapping {count} visits of one artery", measure, 1, count <= MOST_EARLIER_VISITS)

    def voxels(self):
        folder = inputs.written("voxels", 1, self.root)
        for title, name in (
            ("Reading a 512 × 512 × 600 volume", "clean"),
            ("With two stray voxels", "stray"),
        ):
            self._line(title, partial(_probe, ("read", folder / "small.csv", folder / f"{name}.csv")), 1)

    def export(self):
        """Each release exports a project of its own making, which is kept with the inputs."""
        study = inputs.written("study", self.large, self.root)

        def measure(app):
            folder = self.root / f"project-{self.large}-{'today' if app == TODAY else 'earlier'}"
            if not (folder / "study.carotid").exists():  # how it was optimised does not bear on exporting it
                options = (*PAPERS_EXTENT, "--no-figures", "--method", "arc-length")
                _python(app, "-m", "carotidmap", "run", study, "-o", folder, *options)
            return _probe(("export", folder / "study.carotid"), app)

        self._line(f"Export data in the window, {self.large:,} scans", measure, 1)

    def cohort(self):
        title = f"`run --no-figures`, {self.large:,} scans, default extent"
        self._run(title, self.large, "--no-figures", repeats=1, earlier=False)


ROWS = ("plain", "no-figures", "patient", "default-extent", "visits", "voxels", "export", "cohort")


def compare(earlier, rows, root, repeats, large):
    if not (earlier / "carotidmap").is_dir():
        sys.exit(f"{earlier} is not a release's app folder")
    comparison = Comparison(earlier, root, repeats, large)
    comparison.warm_up()
    print(
        "| Work | Earlier, s | Now, s | Times as fast | Earlier, CPU s | Now, CPU s | Earlier, GB | Now, GB |"
    )
    print("| --- " * 8 + "|")
    for row in rows:
        getattr(comparison, row.replace("-", "_"))()
