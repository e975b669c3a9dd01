import json
import shutil
import subprocess
import sys
import zlib
from dataclasses import fields, is_dataclass

import h5py
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import carotidmap
from carotidmap.core.errors import Cancelled, InputError
from carotidmap.core.manifest import ScanKey, ScanRecord
from carotidmap.core.monitor import Monitor
from carotidmap.findings.analysis import Analysis, analyze
from carotidmap.simulation.cohort import Design, simulate
from carotidmap.simulation.files import write_cohort
from carotidmap.simulation.layers import simulate_contours, simulate_vaults
from carotidmap.storage.project import FORMAT_VERSION, open_project, save_project, written_by
from carotidmap.storage.serialiser import from_lines, to_lines
from carotidmap.storage.studies import load_study
from carotidmap.study.loading import study_from
from carotidmap.study.mapping import map_study
from carotidmap.study.optimising import optimise
from carotidmap.study.settings import Settings
from tests.storage.project_format import FOLDER, stored_fields, tiny_analysis


def assert_same(first, second):
    if is_dataclass(first):
        assert type(first) is type(second)
        for field in fields(first):
            assert_same(getattr(first, field.name), getattr(second, field.name))
    elif isinstance(first, pd.DataFrame):
        pd.testing.assert_frame_equal(first, second, check_dtype=len(first) > 0, check_exact=True)
    elif isinstance(first, dict):
        assert_same(tuple(first.items()), tuple(second.items()))
    elif isinstance(first, tuple):
        assert type(first) is type(second)
        for pair in zip(first, second, strict=True):
            assert_same(*pair)
    else:
        np.testing.assert_array_equal(first, second, strict=isinstance(first, np.ndarray))


@pytest.fixture(scope="module")
def analysis():
    return tiny_analysis()


@pytest.fixture
def saved(analysis, tmp_path):
    save_project(analysis, tmp_path / "étude.carotid")
    return tmp_path / "étude.carotid"


def rewrite_index(path, old, new):
    with h5py.File(path, "r+") as file:
        index = file.pop("index")[:].tobytes()
        assert old in index
        file["index"] = np.frombuffer(index.replace(old, new), np.uint8)
        file.attrs["index_crc32"] = zlib.crc32(index.replace(old, new))


class StopAfterTwo(Monitor):
    def iteration(self, step):
        return step.iteration < 2


def test_everything_comes_back_and_shared_objects_stay_shared(analysis, saved):
    opened = open_project(saved)
    assert_same(analysis, opened)
    assert opened.layout.scans[0] is opened.layout.scans[1] is opened.study.scans[opened.keys[0]]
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


def test_stored_fields_change_only_with_the_format_version():
    recorded = json.loads((FOLDER / f"version-{FORMAT_VERSION}.json").read_text())
    assert stored_fields() == recorded, "raise FORMAT_VERSION; run `python -m tests.storage.project_format`"


def test_a_missing_field_takes_its_default(saved):
    rewrite_index(saved, b',"permutations":99}', b"}")
    assert open_project(saved).settings.permutations == Settings().permutations


def test_only_listed_types_are_written_or_built(saved):
    with pytest.raises(TypeError, match="cannot hold"):
        to_lines((Design(),), print)
    rewrite_index(saved, b'["Settings"', b'["Design"')
    with pytest.raises(InputError, match="damaged"):
        open_project(saved)


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.text(), st.floats(), st.integers())
def test_any_text_and_number_survives(text, real, whole):
    record = ScanRecord(ScanKey(text, "", "line"), (), whole, covariates={text: real, "line": text})
    lines = "\n".join(to_lines(record, print)).encode().splitlines()
    assert repr(from_lines(lines, print)) == repr(record)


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

    monkeypatch.setattr("carotidmap.storage.project.MEGABYTE", 1000)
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
