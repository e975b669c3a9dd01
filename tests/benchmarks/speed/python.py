"""Through `import carotidmap`, with the libraries already loaded."""

from dataclasses import replace

import carotidmap as cm
from carotidmap.carotid.anatomy.detection import find_anatomy
from carotidmap.carotid.mapping.chart import Chart
from carotidmap.carotid.mapping.measuring import measure
from carotidmap.carotid.mapping.unfolding import unfold
from carotidmap.figures.layouts import make_drawing
from carotidmap.figures.request import Request
from carotidmap.figures.saving import figure_bytes
from carotidmap.findings.identity import doubts
from carotidmap.findings.results import artery_results
from carotidmap.readers.manifests.files import read_manifest
from carotidmap.readers.tracings import read_tracings
from carotidmap.study.corrections import placed
from carotidmap.study.decisions import Correction
from tests.benchmarks.speed.inputs import FORMATS
from tests.benchmarks.speed.timing import METHODS, PRIMARY, SECONDARY


def _first_artery(path):
    manifest = read_manifest(path)
    return replace(manifest, records=manifest.records[:2])


def _one_scan(record, times):
    chart = Chart.spanning(15, 10)
    with times.of("One scan: reading"):
        tracings = read_tracings(record, "carotid")
    with times.of("One scan: anatomy"):
        scan = find_anatomy(tracings)
    with times.of("One scan: unfolding"):
        unfolded = unfold(scan, chart)
    for kind in ("normal", "in-plane"):
        with times.of(f"One scan: {kind} thickness"):
            measure(scan, chart, unfolded, kind)


def study(folder, scratch, times):
    small = cm.analyze(cm.load_study(_first_artery(folder)), thickness="in-plane")
    figure_bytes(make_drawing("subject", Request(small)), "pdf")
    with times.of("Files to results"):
        with times.of("Reading and anatomy"):
            loaded = cm.load_study(folder)
        with times.of("Registration, unfolding and thickness"):
            mapped = cm.map_study(loaded)
        with times.of("Optimising by `paired`"):
            mapped = cm.optimise(mapped)
        with times.of("The same-artery check"):
            doubts(mapped)
        with times.of("Every artery's verdict and plaques"):
            artery_results(mapped)
        with times.of("The group test and every table"):
            result = cm.conclude(mapped)
    last = loaded.manifest.records[-1]
    _one_scan(last, times)
    with times.of("A group test"):
        cm.group_test(result, cm.Contrast())
    with times.of("Applying an analysis plan"):
        cm.replan(result, cm.Plan(primary=PRIMARY, secondary=[SECONDARY]))
    with times.of("Scoring the correspondence"):
        cm.correspondence_scores(result)
    with times.of("Shape scores"):
        cm.shape_scores(result)
    with times.of("Again with a new rescan SD"):
        cm.analyze(loaded, previous=result, rescan_sd=0.2)
    with times.of("Moving a bifurcation, to new results"):
        moved = placed(Correction(last.key, "move", "timing", shift=1.0), result)
        cm.analyze(loaded.logged(moved), previous=result)
    fewer = replace(loaded, scans={key: scan for key, scan in loaded.scans.items() if key != last.key})
    with times.of("Mapping again without one scan"):
        fewer = cm.map_study(fewer, previous=result)
    fewer = cm.optimise(fewer)
    with times.of("Adding a scan to a frozen study"):
        cm.conclude(cm.extend(fewer, loaded))
    del fewer
    with times.of("The one-page report"):
        figure_bytes(make_drawing("subject-page", Request(result)), "pdf")
    with times.of("A film of a shape mode"):
        cm.save_mode_film(Request(result), scratch / "mode.gif")
    with times.of("One figure"):
        figure_bytes(make_drawing("subject", Request(result)), "pdf")
    with times.of("The report"):
        cm.write_report(result, scratch / "report.html")
    with times.of("Every figure"):
        cm.write_figures(result, scratch / "figures")
    with times.of("Exporting the data"):
        cm.write_results(result, scratch / "data", formats=("xlsx", "mat", "vtp"))
    with times.of("Saving the project"):
        cm.save_project(result, scratch / "saved.carotid")
    with times.of("Opening the project"):
        cm.open_project(scratch / "saved.carotid")
    for feature, choices in METHODS.items():
        with times.of(feature):
            result = cm.analyze(loaded, previous=result, **choices)


def images(folder, scratch, times):
    cm.analyze(cm.load_study(_first_artery(folder)))
    with times.of("Segmentations with components and images, to results"):
        result = cm.analyze(cm.load_study(folder))
    with times.of("Again for calcification"):
        cm.analyze(result.study, previous=result, measure="calcification")
    with times.of("Both visits' images at a point"):
        figure_bytes(make_drawing("images", Request(result)), "pdf")


def layers(folder, scratch, times):
    cm.analyze(cm.load_study(_first_artery(folder)))
    with times.of("Skull vaults, files to results"):
        cm.analyze(cm.load_study(folder))


def formats(folder, scratch, times):
    for name in FORMATS:
        cm.load_study(_first_artery(folder / f"{name}.csv"))
        with times.of(name):
            cm.load_study(folder / f"{name}.csv")
