"""The answer for one patient against simulated truth. Each patient is traced, mapped and analysed alone.

    python -m tests.benchmarks.patient [--people 200] [--seed 5] [ROW ...]

Seeds 1 to 4 were used to develop the method, and seed 5 to score it.
"""

import argparse
import time
import zlib
from dataclasses import replace

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from carotidmap.core.errors import InputError
from carotidmap.findings.change import subject_change
from carotidmap.study.mapping import map_study
from carotidmap.study.settings import Settings
from tests.benchmarks.patient.rows import CHANGED, UNCHANGED, WRONG
from tests.benchmarks.patient.scans import DATA, patient, true_change

ROWS = UNCHANGED | CHANGED | WRONG
SETTINGS = Settings(spacing=0.6)
FOUND = ("thickened", "thinned", "mixed")


def mapped_patient(name, seed, number):
    """A mapped study of one person, and the true change (N,)."""
    study, scenes = patient(ROWS[name], [seed, zlib.crc32(name.encode()), number])
    mapped = map_study(study, SETTINGS)
    if name not in CHANGED:
        return mapped, np.zeros(len(mapped.template.points))
    return mapped, true_change(scenes, mapped.maps.landmarks[-1])


def found_when_detectable(mapped, result, number):
    """Whether a bump as tall as `detectable`, added to the later map at some place, is found there.

    A share of it, from none to all, moves the outer wall.
    """
    rng, maps = np.random.default_rng(number), mapped.maps
    centre = rng.choice(np.flatnonzero(np.isfinite(result.estimate)))
    chords = np.linalg.norm(maps.shapes[-1] - maps.shapes[-1, centre], axis=1)
    normals = mapped.template.normals(maps.shapes[-1])
    turns = np.arccos(np.clip(np.nan_to_num(normals) @ normals[centre], -1, 1))
    shape = np.nan_to_num(np.exp(-((chords / np.sinc(turns / (2 * np.pi))) ** 2) / (2 * 2.5**2)))
    outward, found = rng.uniform(), {}
    for share in (0.75, 1.25):
        bump = share * result.smallest_detectable * shape
        thickness, shapes = maps.thickness.copy(), maps.shapes.copy()
        thickness[-1] += bump
        shapes[-1] += outward * bump[:, None] * normals
        grown = replace(mapped, maps=replace(maps, shapes=shapes, values={"thickness": thickness}))
        after = subject_change(grown, mapped.keys[0].artery)
        found[f"found at {share} × detectable"] = any(shape[each.landmark] > 0.3 for each in after.focal)
    return found


def score(name, seed, number):
    try:
        mapped, truth = mapped_patient(name, seed, number)
    except InputError:
        return {"row": name, "refused": True}
    began = time.process_time()
    result = subject_change(mapped, mapped.keys[0].artery)
    scores = {"row": name, "refused": False, "withheld": result.verdict == "withheld"}
    scores["seconds"] = time.process_time() - began
    if name in WRONG:
        return scores | {"false finding": result.verdict in FOUND}
    if scores["withheld"]:
        return scores | ({"found": False} if name in CHANGED else {})
    areas, known = mapped.maps.mean_areas, np.isfinite(result.change - truth)
    mean = np.average(truth[known], weights=areas[known])
    scores |= {
        "detectable": result.smallest_detectable,
        "estimate squares": np.mean((result.estimate - truth)[known] ** 2),
        "measured squares": np.mean((result.change - truth)[known] ** 2),
        "mean covered": result.mean_change.lower <= mean <= result.mean_change.upper,
    }
    if name in UNCHANGED:
        scores |= {
            "false finding": result.verdict in FOUND,
            "largest change": abs(result.largest_change.value),
        }
        if name == "ordinary":
            scores["within 0.1 mm"] = np.mean(np.abs(result.change[known]) < 0.1)
            scores["published flags"] = np.mean(result.published[known])
        checked = name in ("ordinary", "one tracing")
        return scores | (found_when_detectable(mapped, result, number) if checked else {})

    row = ROWS[name]
    height = row.heights[0] if row.heights else row.diffuse
    right = [each for each in result.focal if not truth[each.landmark] / height < 0.3]
    changed = known & (truth / height > 0.25)
    scores["found"] = result.diffuse_significant if row.diffuse else bool(right)
    scores["map covered"] = np.mean(((result.lower <= truth) & (truth <= result.upper))[changed])
    if right and known[right[0].landmark]:
        peak, true = right[0].peak, truth[right[0].landmark]
        scores["peak covered"] = peak.lower <= true <= peak.upper
        scores["peak bias"] = (peak.value - true) * np.sign(height)
    return scores


def summarise(scores):
    """Shares are in %, and lengths in mm."""
    rows = scores.groupby("row", sort=False)
    table = rows.agg(lambda column: column.astype(float).mean())
    medians = [name for name in ("largest change", "detectable", "seconds") if name in table]
    table[medians] = rows[medians].median()
    if "estimate squares" in table:
        table["RMS ratio"] = np.sqrt(table.pop("estimate squares") / table.pop("measured squares"))
    shares = [name for name in table if name not in (*medians, "peak bias", "RMS ratio")]
    table[shares] = (100 * table[shares]).round(1)
    table.insert(0, "n", rows.size())
    parts = (table[table.index.isin(kind)].dropna(axis=1, how="all") for kind in (UNCHANGED, CHANGED, WRONG))
    return "\n\n".join(part.round(2).to_string(na_rep="") for part in parts if len(part))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "rows", nargs="*", metavar="ROW", help=f"any of: {'; '.join(ROWS)}".replace("%", "%%")
    )
    parser.add_argument("--people", type=int, default=200)
    parser.add_argument("--seed", type=int, default=5)
    options = parser.parse_args()
    names = [name for name in options.rows or ROWS if DATA or not ROWS[name].real]
    jobs = (delayed(score)(name, options.seed, n) for name in names for n in range(options.people))
    print(summarise(pd.DataFrame(Parallel(n_jobs=-1)(jobs))))


if __name__ == "__main__":
    main()
