import json
import shutil
import subprocess
import sys
import zlib
from collections import defaultdict
from dataclasses import dataclass, fields
from pathlib import Path

import h5py
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import carotidmap
from carotidmap.core.errors import Cancelled, InputError
from carotidmap.core.manifest import ScanKey, ScanRecord
from carotidmap.core.monitor import Monitor
from carotidmap.core.schema import Record
from carotidmap.findings.analysis import Analysis, analyze
from carotidmap.findings.plan import Plan
from carotidmap.simulation.cohort import Design, simulate
from carotidmap.simulation.files import write_cohort
from carotidmap.simulation.layers import simulate_contours, simulate_vaults
from carotidmap.storage import project_schema as schema
from carotidmap.storage.container import FORMAT_VERSION
from carotidmap.storage.project import open_project, read_choices, save_project, written_by
from carotidmap.storage.studies import load_study
from carotidmap.study.kinds import kind_named
from carotidmap.study.loading import study_from
from carotidmap.study.mapping import map_study
from carotidmap.study.model import MappedStudy
from carotidmap.study.optimising import optimise
from carotidmap.study.settings import Settings
from tests.storage.comparing import assert_same
from tests.storage.project_format import FOLDER, tiny_analysis


@pytest.fixture(scope="module")
def analysis():
    return tiny_analysis()


@pytest.fixture
def saved(analysis, tmp_path):
    save_project(analysis, tmp_path / "étude.carotid")
    return tmp_path / "étude.carotid"


def rewrite(path, name, old, new):
    with h5py.File(path, "r+") as file:
        document = file.pop(name)[:].tobytes()
        assert old in document
        file[name] = np.frombuffer(document.replace(old, new), np.uint8)
        file.attrs[f"{name}_crc32"] = zlib.crc32(document.replace(old, new))


def records():
    """Every record of the schema."""
    forms = [schema.SUPPLIED, schema.SETTINGS, schema.FINDINGS]
    forms += [
        part(kind_named(kind)) for part in (schema.traced, schema.computed) for kind in ("carotid", "layer")
    ]
    for form in forms:
        forms += form.parts
    return [form for form in forms if isinstance(form, Record)]


class StopAfterTwo(Monitor):
    def iteration(self, step):
        return step.iteration < 2


def test_everything_comes_back_and_shared_arrays_stay_shared(analysis, saved):
    opened = open_project(saved)
    assert_same(analysis, opened)
    assert opened.layout.scans[0].wall.rings is opened.study.scans[opened.keys[1]].wall.rings
    assert written_by(saved) == carotidmap.__version__


def test_a_stopped_optimisation_continues_after_a_move_with_its_inputs_gone(tmp_path):
    manifest = write_cohort(simulate(Design(subjects=3, repeats=1)), tmp_path / "inputs")
    stopped = optimise(map_study(load_study(manifest), Settings(spacing=1)), StopAfterTwo())
    save_project(stopped, tmp_path / "first.carotid")
    shutil.rmtree(manifest.parent)
    opened = open_project((tmp_path / "first.carotid").rename(tmp_path / "moved.carotid"))
    assert_same(stopped, opened)
    assert not isinstance(opened, Analysis) and not opened.correspondence.finished
    assert map_study(opened.study, opened.settings, previous=opened).maps is opened.maps
    continued = optimise(opened).correspondence
    assert continued.finished and continued.history[-1, 2] < stopped.correspondence.history[-1, 2]
    np.testing.assert_allclose(
        continued.displacement, optimise(stopped).correspondence.displacement, atol=1e-6
    )


@pytest.mark.parametrize("simulated", [simulate_contours, simulate_vaults])
def test_layer_studies_come_back(simulated, tmp_path):
    analysis = analyze(study_from(*simulated(2)), landmarks=40, max_iterations=2)
    save_project(analysis, tmp_path / "layers.carotid")
    opened = open_project(tmp_path / "layers.carotid")
    assert_same(analysis, opened)
    assert map_study(opened.study, opened.settings, previous=opened).maps is opened.maps


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_every_format_version_still_opens(version):
    opened = open_project(FOLDER / f"version-{version}.carotid")
    assert opened.maps.thickness.shape == (16, len(opened.template.points))
    assert opened.findings.group.contrast.arms == ("treated", "control")
    assert opened.study.corrections[0].sector.end == 50
    assert list(opened.findings.subjects["subject"][:2]) == ["000", "001"]
    assert any("the file is empty" in notice for notice in opened.notices)


def test_the_schema_leaves_no_field_out():
    stored = defaultdict(set, {MappedStudy: {"study", "settings"}})
    for record in records():
        stored[record.build] |= {name for name, _ in record.keys.values()}
    lacking = {kind: {field.name for field in fields(kind)} ^ names for kind, names in stored.items()}
    assert not {kind.__name__: names for kind, names in lacking.items() if names}


def test_the_manual_explains_every_key():
    page = (Path(__file__).parents[2] / "docs" / "formats.md").read_text("utf-8")
    keys = {key for record in records() for key, (_, form) in record.keys.items() if form is not schema.TABLE}
    assert not {key for key in keys if f"`{key}`" not in page}


def test_a_field_can_be_renamed_or_added_without_touching_files():
    @dataclass
    class Later:
        renamed: int
        added: str = "default"

    form = Record(Later, size=("renamed", schema.PLAIN), added=schema.PLAIN)
    assert form.load({"size": 3}, print) == Later(3) and form.dump(Later(3), print)["size"] == 3


def test_a_missing_key_takes_its_default(saved):
    rewrite(saved, "supplied", b',"permutations":99}', b"}")
    assert open_project(saved).settings.permutations == Settings().permutations


def test_charts_are_read_by_the_constants_that_were_stored_with_them(analysis, saved):
    rewrite(saved, "computed", b'"chart_row_step":0.3', b'"chart_row_step":0.5')
    template = open_project(saved).template
    rows = template.to_chart(template.points[None], template.grid.landmarks)[0][0, :, 0]
    assert rows == pytest.approx(template.chart_origin + template.points[:, 1] / 0.5)


def test_what_the_user_chose_is_kept_before_there_are_statistics(analysis, tmp_path):
    plan, view = Plan(primary="wall_volume", adjust=["age"]), {"subject": "001", "point": [1.5, 2]}
    mapped = MappedStudy(*(getattr(analysis, field.name) for field in fields(MappedStudy)))
    save_project(mapped, tmp_path / "early.carotid", plan=plan, view=view)
    assert read_choices(tmp_path / "early.carotid") == (plan, view)


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.text(), st.floats(), st.integers())
def test_any_text_and_number_survives(text, real, whole):
    record = ScanRecord(ScanKey(text, "", "line"), (), whole, covariates={text: real, "line": text})
    assert repr(schema.ROW.load(json.loads(json.dumps(schema.ROW.dump(record, print))), print)) == repr(
        record
    )


def test_damage_anywhere_is_refused_or_harmless(analysis, saved):
    whole, refused = saved.read_bytes(), 0
    for place in [*range(0, 2500, 53), *range(2500, len(whole), len(whole) // 40)]:
        saved.write_bytes(whole[:place] + bytes([whole[place] ^ 0x10]) + whole[place + 1 :])
        try:
            assert_same(analysis, open_project(saved))  # the byte was padding
        except InputError as error:
            assert saved.name in str(error)
            refused += 1
    assert refused > 60


@pytest.mark.parametrize("share", [0.001, 0.5, 0.999])
def test_a_truncated_file_is_refused(saved, share):
    saved.write_bytes(saved.read_bytes()[: int(share * saved.stat().st_size)])
    with pytest.raises(InputError, match="damaged or incomplete"):
        open_project(saved)


def test_foreign_newer_and_missing_files_are_named_as_such(saved, tmp_path):
    with h5py.File(saved, "r+") as file:
        file.attrs["format_version"] = FORMAT_VERSION + 1
    h5py.File(tmp_path / "other.h5", "w").close()
    (tmp_path / "empty").touch()
    causes = {
        saved.name: "newer",
        "other.h5": "not a Caro",
        "empty": "not a Caro",
        "gone": "cannot be opened",
    }
    for name, cause in causes.items():
        with pytest.raises(InputError, match=cause):
            open_project(tmp_path / name)


def test_a_cancelled_save_leaves_the_last_one_whole(analysis, saved, monkeypatch):
    class Cancel(Monitor):
        def progress(self, task, done, total):
            if done:
                raise Cancelled

    monkeypatch.setattr("carotidmap.storage.container.MEGABYTE", 1000)
    before = saved.read_bytes()
    with pytest.raises(Cancelled):
        save_project(analysis, saved, Cancel())
    assert saved.read_bytes() == before and list(saved.parent.iterdir()) == [saved]


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on file size")
def test_a_full_disk_is_a_plain_error_and_no_drawing_library_loads(saved):
    script = """
import resource, sys, carotidmap
opened = carotidmap.open_project(sys.argv[1])
for limit in (100, 3000, 40_000):
    resource.setrlimit(resource.RLIMIT_FSIZE, (limit, -1))
    try:
        carotidmap.save_project(opened, sys.argv[1])
    except OSError as error:
        print(error.strerror)
assert not {"matplotlib", "vtkmodules", "PySide6"} & set(sys.modules)
"""
    before = saved.read_bytes()
    done = subprocess.run([sys.executable, "-B", "-c", script, saved], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "File too large\n" * 3, "")
    assert saved.read_bytes() == before and list(saved.parent.iterdir()) == [saved]
