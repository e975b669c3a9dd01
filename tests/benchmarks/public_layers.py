"""Layer studies of public data, against what is known of them: `python -m tests.benchmarks.public_layers`.

The data is not part of the project. It is looked for in `../shared/data`.
"""

import sys
from pathlib import Path

import nibabel
import numpy as np
from scipy.spatial import KDTree

import carotidmap as cm
from carotidmap.readers.manifests.files import manifest_from_rows
from carotidmap.readers.tracings import read_tracings
from carotidmap.study.initial import arc_length
from carotidmap.study.runs import quality_of

DATA = Path(__file__).parents[3] / "shared" / "data"


def one_layer(folder, outer, inner, **settings):
    """Its tracing, and its maps of closest thickness."""
    manifest = manifest_from_rows([{"subject": folder, "outer": outer, "inner": inner}], DATA / folder)
    (tracing,) = read_tracings(manifest.records[0], "layer")
    return tracing, cm.map_study(cm.load_study(manifest), cm.Settings(thickness="closest", **settings)).maps


def hippocampi():
    study = cm.load_study(DATA / "hippocampi", skip_bad=True)
    result = cm.optimise(cm.map_study(study))
    first, last = result.correspondence.history[[0, -1], 2]
    before, after = (
        quality_of(each).generalisation[0] for each in (arc_length(result, cm.Monitor()), result)
    )
    return (
        f"In {len(result.keys)} of {len(study.manifest.records)}, DL {first:.1f} to {last:.1f}, "
        f"one-mode generalisation {before:.2f} to {after:.2f} mm²"
    )


def skull():
    """The known figures are of the inner mesh's vertices, so each takes its nearest landmark's thickness."""
    tracing, maps = one_layer(
        "skull", "outer_skull.surf", "inner_skull.surf", master_surface="inner", landmarks=10_000
    )
    thickness = maps.thickness[0, KDTree(maps.landmarks[0]).query(tracing.inner.vertices)[1]]
    return f"percentiles 5, 50 and 95: {np.nanpercentile(thickness, [5, 50, 95]).round(1)} mm"


def cortex():
    _, maps = one_layer("cortex", "pial_left.gii.gz", "white_left.gii.gz")
    vertices = nibabel.load(DATA / "cortex" / "pial_left.gii.gz").agg_data("pointset")
    theirs = nibabel.load(DATA / "cortex" / "thick_left.gii.gz").agg_data()
    theirs, ours = theirs[KDTree(vertices).query(maps.landmarks[0])[1]], maps.thickness[0]
    known = np.isfinite(ours)
    agreement = np.corrcoef(ours[known], theirs[known])[0, 1]
    return f"mean {ours[known].mean():.2f} mm, FreeSurfer's {theirs[known].mean():.2f}; r = {agreement:.2f}"


def ventricles():
    mapped = cm.map_study(cm.load_study(DATA / "ventricles"))
    means = cm.biomarkers(mapped).query("region == 'Whole'")["mean_value"]
    return f"mean thickness {means.round(1).tolist()} mm"


if __name__ == "__main__":
    if not DATA.is_dir():
        sys.exit("The public data is not beside the checkout.")
    for part in (hippocampi, skull, cortex, ventricles):
        print(f"{part.__name__}: {part()}", flush=True)
