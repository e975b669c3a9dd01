"""The project file: a whole study, with its geometry and results. docs/formats.md has the format."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from carotidmap.core.monitor import Monitor
from carotidmap.findings.analysis import Analysis
from carotidmap.findings.plan import Plan
from carotidmap.storage import project_schema as schema
from carotidmap.storage.container import Reader, Writer, reading
from carotidmap.storage.filenames import check_not_input
from carotidmap.study.kinds import kind_named
from carotidmap.study.model import MappedStudy, Study
from carotidmap.study.runs import Run

DOCUMENTS = ("supplied", "traced", "computed")


def save_project(
    mapped: MappedStudy,
    path: str | os.PathLike[str],
    monitor: Monitor | None = None,
    plan: Plan | None = None,
    view: dict[str, Any] | None = None,
    runs: Sequence[Run] = (),
) -> None:
    """Save a study as one file, which opens with none of its inputs. The last save stays until this is whole.

    Args:
        mapped: An analysis, or a mapped study whose statistics are still to come.
        path: The file, by convention ending in `.carotid`.
        monitor: Receives progress.
        plan: The analysis plan of a study that has no statistics yet. An analysis saves its own.
        view: What the window shows, as JSON values.
        runs: Earlier runs of the optimiser, to compare this one with.

    Example:
        >>> import carotidmap as cm
        >>> result = cm.analyze(cm.demo_study(subjects=2), spacing=1)
        >>> cm.save_project(result, "study.carotid")
    """
    check_not_input(mapped.study, path)
    writer = Writer()
    computed = schema.computed(mapped.kind).dump(mapped, writer.put)
    if isinstance(mapped, Analysis):
        computed["findings"] = schema.FINDINGS.dump(mapped.findings, writer.put)
        plan = mapped.plan
    supplied = schema.SUPPLIED.dump(mapped.study, writer.put) | {
        "settings": schema.SETTINGS.dump(mapped.settings, writer.put),
        "plan": schema.PLAN.dump(plan or Plan(), writer.put),
        "view": view or {},
        "runs": schema.RUNS.dump(runs, writer.put),
    }
    documents = supplied, schema.traced(mapped.kind).dump(mapped.study, writer.put), computed
    encoder = json.JSONEncoder(separators=(",", ":"))  # `dumps` would hold up the window until it was done
    texts = ("".join(encoder.iterencode(document)).encode() for document in documents)
    writer.write(Path(path), dict(zip(DOCUMENTS, texts, strict=True)), monitor)


def open_project(path: str | os.PathLike[str], monitor: Monitor | None = None) -> MappedStudy:
    """Open what `save_project` saved, in this or any earlier version. No input file is read.

    Args:
        path: The `.carotid` file.
        monitor: Receives progress.

    Returns:
        An analysis if its statistics were done; otherwise a mapped study, which `optimise` continues.

    Example:
        >>> import carotidmap as cm
        >>> result = cm.analyze(cm.demo_study(subjects=2), spacing=1)
        >>> cm.save_project(result, "study.carotid")
        >>> cm.open_project("study.carotid").keys == result.keys
        True
    """
    with reading(Path(path), monitor) as reader:
        supplied, traced, computed = _documents(reader, *DOCUMENTS)
        kind, get = kind_named(supplied["manifest"]["kind"]), reader.get
        study = Study(
            **schema.SUPPLIED.attributes(supplied, get), **schema.traced(kind).attributes(traced, get)
        )
        parts = schema.computed(kind).attributes(computed, get)
        parts |= {"study": study, "settings": schema.SETTINGS.load(supplied["settings"], get)}
        mapped = MappedStudy(**parts)
        if "findings" in computed:
            findings = schema.FINDINGS.load(computed["findings"], get)
            mapped = Analysis(**parts, findings=findings, plan=schema.PLAN.load(supplied["plan"], get))
        if reader.format_version == 1:
            from carotidmap.storage.format_1 import completed

            return completed(mapped)
        return mapped


def read_choices(path: str | os.PathLike[str]) -> tuple[Plan, dict[str, Any]]:
    """A project's plan, and what the window showed when it was saved."""
    with reading(Path(path)) as reader:
        (supplied,) = _documents(reader, "supplied")
        return schema.PLAN.load(supplied["plan"], reader.get), supplied["view"]


def read_runs(path: str | os.PathLike[str]) -> tuple[Run, ...]:
    """The earlier runs of the optimiser that a project keeps for comparison."""
    with reading(Path(path)) as reader:
        (supplied,) = _documents(reader, "supplied")
        return schema.RUNS.load(supplied.get("runs", []), reader.get)


def written_by(path: str | os.PathLike[str]) -> str:
    """The version of CarotidMap that saved a project."""
    with reading(Path(path)) as reader:
        return reader.written_by


def _documents(reader: Reader, *names: str) -> list[dict[str, Any]]:
    if reader.format_version == 1:
        from carotidmap.storage.format_1 import migrated

        documents = migrated(reader.document("index"), reader.written_by)
        return [documents[name] for name in names]
    return [json.loads(reader.document(name)) for name in names]
