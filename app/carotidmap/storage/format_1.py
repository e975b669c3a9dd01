"""The migration from project format 1, which release 0.1.0 wrote.

That format has one document, `index`, with a line of JSON for each object, array and table, written after
all that it refers to. Its arrays lie as they do now. Only plain data is built from it.
"""

import json
from dataclasses import replace
from typing import Any

from carotidmap.findings.analysis import Analysis
from carotidmap.findings.pointwise_change import pointwise_result
from carotidmap.findings.results import basis
from carotidmap.study.corrections import placed
from carotidmap.study.decisions import OF_BRANCHES
from carotidmap.study.model import MappedStudy
from carotidmap.study.stamps import OF_FIRST_RELEASE

RENAMED = {
    "CarotidScan": {"samples": "value_points"},
    "CurveTemplate": {"count": "landmarks", "columns": "chart_columns"},
    "DiskTemplate": {"rows": "chart_rows"},
    "Layout": {"keys": "scans", "scans": "geometry", "surfaces": "charts"},
    "Manifest": {"records": "scans"},
    "ScanRecord": {"sources": "segmentations"},
    "SphereTemplate": {"rows": "chart_rows"},
    "Stack": {"split": "divides_at"},
}
"""The keys of format 2 that differ from the fields of format 1's objects."""
IMPLIED: dict[str, dict[str, Any]] = {
    "CarotidTemplate": {"chart_row_step": 0.3, "chart_columns": [41, 65]},
    "CurveTemplate": {"type": "curve"},
    "DiskTemplate": {"type": "disk"},
    "SphereTemplate": {"type": "sphere"},
}
"""What format 1 did not store, because it was always so."""


def migrated(index: bytes, written_by: str) -> dict[str, dict[str, Any]]:
    """The documents of format 2, by name."""
    root = _plain_data(index)
    study = root["study"]
    named = ("subject", "side", "visit")
    review = [entry | {"key": dict(zip(named, entry["key"], strict=True))} for entry in study["corrections"]]
    computed: dict[str, Any] = {
        "layout": root["layout"] | {"computed_by": written_by},
        "warps": root["correspondence"],
    }
    computed |= {name: root[name] for name in ("maps", "seconds", "findings") if name in root}
    return {
        "supplied": {
            "manifest": study["manifest"],
            "review": review,
            "settings": root["settings"],
            "plan": root["findings"]["group"]["contrast"] if "findings" in root else {},
            "view": {},
        },
        "traced": {
            "geometry": study["scans"],
            "unreadable": study["skipped"],
            "stamps": [[key, OF_FIRST_RELEASE + stamp] for key, stamp in study["stamps"]],
            "seconds": study["seconds"],
        },
        "computed": computed,
    }


def _plain_data(index: bytes) -> dict[str, Any]:
    """The last line, with all that it refers to written out in place."""
    lines: list[Any] = []

    def expand(value: Any) -> Any:
        if isinstance(value, list):
            return [expand(item) for item in value]
        if not isinstance(value, dict):
            return value
        [(tag, content)] = value.items()
        if tag == "line":
            return lines[content]
        if tag == "dict" and all(isinstance(key, str) for key, _ in content):
            return dict(expand(content))
        return expand(content)  # the parts of a key, or the pairs of a dictionary with such keys

    for kind, content in map(json.loads, index.splitlines()):
        if kind == "array":
            lines.append(content)
        elif kind == "table":
            lines.append({n: {"cells": c} if isinstance(c, list) else expand(c) for n, c in content.items()})
        else:
            keys = RENAMED.get(kind, {})
            lines.append(
                {keys.get(n, n): expand(value) for n, value in content.items()} | IMPLIED.get(kind, {})
            )
    return lines[-1]


def completed(mapped: MappedStudy) -> MappedStudy:
    """With what release 0.1.0 worked out on opening, or knew only from its maps."""
    study = mapped.study
    last = {c.key.artery: c for c in study.in_force if c.action in OF_BRANCHES}
    marks = {c.id: placed(replace(c, action="confirm"), mapped).ica for c in last.values()}
    log = tuple(replace(c, ica=marks.get(c.id, {})) for c in study.corrections)
    mapped = replace(mapped, study=study.with_corrections(log))
    if not isinstance(mapped, Analysis):
        return mapped
    arteries = {artery: pointwise_result(mapped, artery) for artery in study.arteries}
    return replace(mapped, findings=replace(mapped.findings, arteries=arteries, basis=basis(mapped)))
