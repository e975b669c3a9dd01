import numpy as np
import pytest

from carotidmap.core.errors import InputError
from carotidmap.readers.companions import files_read, scan_files
from carotidmap.readers.manifests.files import manifest_from_rows
from tests.readers.shapes import circle
from tests.readers.writers import write_markups


def record(folder, **row):
    return manifest_from_rows([{"subject": "a", "file": "a.csv"} | row], folder).records[0]


@pytest.mark.parametrize(
    ("name", "text", "others"),
    [
        ("a.mhd", "NDims = 3\nElementDataFile = other name.raw\n", ["other name.raw"]),
        ("a.mhd", "NDims = 3\r\nElementDataFile = LIST\r\nb.raw\r\nc.raw\r\n", ["b.raw", "c.raw"]),
        ("a.mhd", "NDims = 3\nElementDataFile = s%02d.raw 1 3 2\n", ["s01.raw", "s03.raw"]),
        ("a.mha", "NDims = 3\nElementDataFile = LOCAL\n", []),
        ("a.nhdr", "NRRD0004\ndata file: data/b.raw.gz\n", ["data/b.raw.gz"]),
        ("a.hdr", "", ["a.img"]),
        ("a.img", "", ["a.hdr"]),
        ("a.mhd", "damaged", []),
    ],
)
def test_a_header_lists_the_data_that_it_names(tmp_path, name, text, others):
    (tmp_path / name).write_bytes(text.encode())
    assert files_read(tmp_path / name) == [tmp_path / file for file in (name, *others)]


def test_a_folder_lists_its_markups(tmp_path):
    curves = [write_markups([(name, circle(3))], tmp_path / f"{name}.mrk.json") for name in ("lumen", "wall")]
    (tmp_path / "._lumen.mrk.json").write_bytes(bytes(9))
    (tmp_path / "notes.txt").write_text("none")
    assert scan_files(record(tmp_path, file=".", image="i.nii")) == [*curves, tmp_path / "i.nii"]


@pytest.mark.parametrize("cell", ["1.5 -2 3", "1.5,-2,3", "(1.5, −2, 3)", "1,5; -2; 3", "1,5 -2 3"])
def test_the_bifurcation_is_three_numbers_in_the_rows_units(tmp_path, cell):
    found = record(tmp_path, bifurcation=cell, units="cm")
    np.testing.assert_allclose(found.bifurcation, [15, -20, 30])
    assert not found.covariates


@pytest.mark.parametrize("cell", ["12", "1 2 x", "1 2 3 4", "1,5,2,3"])
def test_another_bifurcation_is_refused(tmp_path, cell):
    with pytest.raises(InputError, match="three numbers"):
        record(tmp_path, bifurcation=cell)
