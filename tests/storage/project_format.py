"""A tiny project of each format version, which every later version must open.

Write the current format's with `python -m tests.storage.project_format`, until that format is released.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np

from carotidmap.carotid.mapping.template import CarotidTemplate
from carotidmap.carotid.scan import Sector
from carotidmap.core.correspondence import Registration
from carotidmap.core.errors import Problem
from carotidmap.core.manifest import Source
from carotidmap.findings.analysis import conclude
from carotidmap.storage.container import FORMAT_VERSION
from carotidmap.storage.project import save_project
from carotidmap.study.decisions import Correction
from tests.study.synthetic import cohort, mapped_study, record, tube

FOLDER = Path(__file__).with_name("projects")


def tiny_analysis():
    """Eight people in two arms, with a correction, a registration and a scan that could not be read."""
    template = CarotidTemplate(2.0, 3, 4, 1, 1, 50)
    scans = cohort(8, 0.5, ("control", "treated"), template=template)
    mapped, scan = mapped_study(scans, 0.05, template, permutations=99), tube(1.0, -2, 1)
    bad, first = replace(record("bad", 0), sources=(Source("gone.csv"),)), mapped.keys[0]
    study = replace(
        mapped.study,
        manifest=replace(mapped.study.manifest, records=(*mapped.study.manifest.records, bad)),
        scans=dict.fromkeys(mapped.keys, scan),
        skipped={bad.key: (Problem("the file is empty", "bad", "gone.csv"),)},
        corrections=(Correction(first, "unreadable", "calcium", sector=Sector(0, 2, 10, 50)),),
    )
    fit = Registration(np.array([0.4, 0.1]), np.array([0.0, 0.1]), np.zeros((2, 3)))
    layout = replace(mapped.layout, scans=(scan,) * len(scans), registrations={first.artery: fit})
    return conclude(replace(mapped, study=study, layout=layout))


if __name__ == "__main__":
    save_project(tiny_analysis(), FOLDER / f"version-{FORMAT_VERSION}.carotid")
