"""Data out: the results folder, and each of its files alone. No export can overwrite an input."""

import json
import os
from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from carotidmap.core.arrays import Floats
from carotidmap.core.errors import InputError
from carotidmap.core.files import replacing
from carotidmap.core.manifest import Manifest, ScanKey
from carotidmap.core.monitor import Monitor
from carotidmap.findings.analysis import Analysis
from carotidmap.findings.columns import column_list, with_covariates
from carotidmap.findings.defaults import TABLES
from carotidmap.findings.runs import runs_table
from carotidmap.findings.shape_scores import shape_scores
from carotidmap.storage.filenames import check_export
from carotidmap.storage.project import save_project
from carotidmap.storage.result_arrays import map_arrays, summary
from carotidmap.storage.results_folder import check_free, publishing
from carotidmap.storage.spreadsheets import write_csv, write_xlsx
from carotidmap.storage.surface_files import write_surfaces
from carotidmap.study.model import MappedStudy
from carotidmap.study.runs import Run, run_of

PROJECT, SUMMARY, MAPS = "study.carotid", "summary.json", "maps.npz"
RUNS = "runs.csv"
LOG_COLUMNS = ("action", "reason", "time", "reviewer", "id", "withdraws")
FORMATS = {"xlsx": "tables.xlsx", "mat": "maps.mat", "vtp": "surfaces/group.vtp"}
"""What `write_results` adds on request."""


def result_tables(mapped: MappedStudy) -> dict[str, pd.DataFrame]:
    """Every tidy table by name: those of an `Analysis`, convergence, the review's log, and the columns."""
    history = pd.DataFrame(
        mapped.correspondence.history, columns=["iteration", "seconds", "description_length"]
    )
    log = [(*c.key, *(getattr(c, name) for name in LOG_COLUMNS)) for c in mapped.study.corrections]
    records = {
        "convergence": history.astype({"iteration": int}),
        "corrections": pd.DataFrame(log, columns=[*ScanKey._fields, *LOG_COLUMNS]),
    }
    if not isinstance(mapped, Analysis):
        return records
    found = mapped.findings
    own = found.tables | {"shape_scores": shape_scores(mapped)}
    tables = {name: with_covariates(mapped, table) for name, table in own.items()} | records
    return tables | {"columns": column_list(mapped, found.group.contrast, tables)}


def write_table(mapped: MappedStudy, table: pd.DataFrame, path: str | os.PathLike[str]) -> None:
    """Write any one table, with its text kept as text.

    Args:
        mapped: The study that it is of, whose inputs are never overwritten.
        table: Such as one of an analysis's `findings.tables`.
        path: The file: a workbook if it ends in `.xlsx`, otherwise CSV.

    Example:
        >>> import carotidmap as cm
        >>> result = cm.analyze(cm.demo_study(subjects=2), spacing=1)
        >>> cm.write_table(result, result.findings.tables["subjects"], "subjects.csv")
    """
    path = Path(path)
    if path.suffix.lower() == ".xlsx":
        write_workbook(mapped, path, {path.stem: table})
    else:
        check_export(mapped.study, path)
        write_csv(table, path)


def write_workbook(
    mapped: MappedStudy, path: str | os.PathLike[str], tables: Mapping[str, pd.DataFrame] | None = None
) -> None:
    """Write an xlsx file with a sheet for each table.

    Args:
        mapped: An analysis, or a mapped study.
        path: The file.
        tables: By sheet name; by default all the result tables.

    Example:
        >>> import carotidmap as cm
        >>> result = cm.analyze(cm.demo_study(subjects=2), spacing=1)
        >>> cm.write_workbook(result, "tables.xlsx")
    """
    check_export(mapped.study, path)
    write_xlsx(result_tables(mapped) if tables is None else tables, Path(path))


def write_npz(mapped: MappedStudy, path: str | os.PathLike[str]) -> None:
    """Write the maps for NumPy.

    Args:
        mapped: An analysis, or a mapped study.
        path: The file.

    Example:
        >>> import carotidmap as cm
        >>> result = cm.analyze(cm.demo_study(subjects=2), spacing=1)
        >>> cm.write_npz(result, "maps.npz")
    """
    check_export(mapped.study, path)
    _save_npz(map_arrays(mapped), Path(path))


def _save_npz(arrays: dict[str, Floats], path: Path) -> None:
    with replacing(path) as draft, draft.open("wb") as stream:
        np.savez(stream, allow_pickle=False, **arrays)


def write_mat(mapped: MappedStudy, path: str | os.PathLike[str]) -> None:
    """Write the maps for MATLAB, with text as cell arrays and with `faces` and `cells` counting from one.

    Args:
        mapped: An analysis, or a mapped study.
        path: The file.

    Example:
        >>> import carotidmap as cm
        >>> result = cm.analyze(cm.demo_study(subjects=2), spacing=1)
        >>> cm.write_mat(result, "maps.mat")
    """
    check_export(mapped.study, path)
    _save_mat(map_arrays(mapped), Path(path))


def _save_mat(arrays: dict[str, Floats], path: Path) -> None:
    from scipy.io import savemat

    arrays = {name: each.astype(object) if each.dtype.kind == "U" else each for name, each in arrays.items()}
    with replacing(path) as draft, draft.open("wb") as stream:
        savemat(stream, arrays | {name: arrays[name] + 1.0 for name in ("faces", "cells")}, oned_as="column")


def check_results_folder(
    manifest: Manifest, folder: Path, formats: Collection[str] = (), more: Collection[str] = ()
) -> None:
    """Refuse, before any work, a folder in which the results (and `more` files) would replace others."""
    if unknown := set(formats) - set(FORMATS):
        raise InputError(f"the formats are {', '.join(FORMATS)}, not {unknown.pop()!r}")
    tables = (f"{name}.csv" for name in (*TABLES, "shape_scores", "convergence", "corrections", "columns"))
    check_free(manifest, folder, [PROJECT, SUMMARY, MAPS, *tables, *map(FORMATS.__getitem__, formats), *more])


def write_results(
    analysis: Analysis,
    folder: str | os.PathLike[str],
    monitor: Monitor | None = None,
    *,
    formats: Collection[str] = (),
    runs: Sequence[Run] = (),
    view: dict[str, Any] | None = None,
) -> None:
    """Write the maps, tables, summary and project, in place of a folder's earlier results and figures.

    Args:
        analysis: From `analyze`.
        folder: Where they go.
        monitor: Receives progress.
        formats: Any of "xlsx", "mat" and "vtp", to write those too.
        runs: Earlier runs of the optimiser. They go in the project, and with this one in `runs.csv`.
        view: What the project is to open on, as for `save_project`.

    Example:
        >>> import carotidmap as cm
        >>> result = cm.analyze(cm.demo_study(subjects=2), spacing=1)
        >>> cm.write_results(result, "results", formats=["xlsx"])
    """
    monitor, manifest = monitor or Monitor(), analysis.study.manifest
    check_export(analysis.study)
    check_results_folder(manifest, Path(folder), formats, [RUNS] if runs else [])
    with (
        publishing(manifest, Path(folder), fresh=True) as draft,
        threadpool_limits(1, "blas"),
        ThreadPoolExecutor(1) as beside,
    ):
        monitor.progress("Writing results", 0, 1)
        (draft / SUMMARY).write_text(json.dumps(summary(analysis), indent=2) + "\n")
        rest = beside.submit(_write_tables_and_maps, analysis, draft, formats)
        if runs:
            write_csv(runs_table([*runs, run_of(analysis, runs, monitor)]), draft / RUNS)
        save_project(analysis, draft / PROJECT, monitor, view=view, runs=runs)
        if "vtp" in formats:  # last, since it alone can keep every core busy
            write_surfaces(analysis, (draft / FORMATS["vtp"]).parent, monitor)
        rest.result()


def _write_tables_and_maps(analysis: Analysis, folder: Path, formats: Collection[str]) -> None:
    tables = result_tables(analysis)
    for name, table in tables.items():
        write_csv(table, folder / f"{name}.csv")
    if "xlsx" in formats:
        write_xlsx(tables, folder / FORMATS["xlsx"])
    arrays = map_arrays(analysis)
    _save_npz(arrays, folder / MAPS)
    if "mat" in formats:
        _save_mat(arrays, folder / FORMATS["mat"])
