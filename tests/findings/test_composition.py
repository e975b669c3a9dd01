"""Components and intensity, from simulated label volumes and images to the result tables."""

import numpy as np
import pytest

import carotidmap
from carotidmap.core.errors import InputError
from carotidmap.core.motions import transform
from carotidmap.figures.geometry.components import component_meshes, component_outlines
from carotidmap.figures.geometry.reslice import reslice
from carotidmap.findings.biomarkers import WHOLE, biomarkers
from carotidmap.findings.change import subject_change
from carotidmap.findings.quantities import quantity
from carotidmap.readers.manifests.files import manifest_from_rows
from carotidmap.simulation.artery import ArteryShape, Plaque
from carotidmap.storage.surface_files import write_surfaces
from tests.readers.shapes import OBLIQUE, read
from tests.readers.writers import grid, write_volume, write_voxels

VOXEL = 0.3
ARTERY = ArteryShape(intima=1.0, plaques=(Plaque(3.0, -6, 0, 4, 1.0, 0.6),))
AFFINE, CENTRES = grid([-10, -7.5, -15], [11, 7.5, 10], VOXEL)
TO_WALL, TO_LUMEN = ARTERY.fields(CENTRES)
LUMEN, WALL = TO_LUMEN < 0, (TO_WALL < 0) & (TO_LUMEN >= 0)
X, Y, Z = np.moveaxis(CENTRES, -1, 0)
ANGLE = np.arctan2(Y, X)


def layer(near, far, angles, heights):
    """A part of the wall between two distances from the lumen."""
    within = (angles[0] < ANGLE) & (angles[1] > ANGLE) & (heights[0] < Z) & (heights[1] > Z)
    return WALL & within & (near < TO_LUMEN) & (far > TO_LUMEN)


CALCIUM = layer(0, 0.9, (-0.9, -0.1), (-8, -4))
CORES = {"baseline": layer(1.0, 2.0, (0, 0.6), (-8, -4)), "follow-up": layer(0.4, 2.6, (0, 0.6), (-8, -4))}
POSES = {"baseline": np.eye(4), "follow-up": np.vstack([np.c_[OBLIQUE, [5, -40, 9]], [0, 0, 0, 1]])}


def analysed(rows, folder, **settings):
    manifest = manifest_from_rows([{"subject": "P1", "side": "right"} | row for row in rows], folder)
    return carotidmap.analyze(carotidmap.load_study(manifest), **settings)


@pytest.fixture(scope="module")
def rows(tmp_path_factory):
    """The baseline has named segments; the follow-up has numbers, another pose and a larger core."""
    folder = tmp_path_factory.mktemp("composition")
    rows = []
    for visit, core in CORES.items():
        affine, named = POSES[visit] @ AFFINE, visit == "baseline"
        masks = {"Lumen": LUMEN, "Calcification": CALCIUM, "LRNC": core, "Wall": WALL & ~core & ~CALCIUM}
        if not named:
            masks["Wall"] = masks["Wall"] & (Z < 9)  # no two scans are quite the same
        path = write_volume(masks, affine, folder / (f"{visit}.seg.nrrd" if named else f"{visit}.nii"))
        image = np.select([LUMEN, CALCIUM, WALL, np.hypot(X, Y) > 11], [400, 900, 60, -1000], -80)
        rows.append({"visit": visit, "file": str(path)})
        rows[-1]["image"] = str(write_voxels(image.astype("f4"), affine, folder / f"{visit}.nrrd"))
    labels = {"lumen_label": "1", "calcification_label": "2", "lipid_label": "3", "wall_label": "4"}
    rows[1] |= labels | {"Hemorrhage label": "9"}
    return rows


@pytest.fixture(scope="module")
def analysis(rows):
    return analysed(rows, ".")


def at_rest(analysis, scan):
    points = analysis.maps.landmarks[scan] * ([-1, -1, 1] if scan else 1)  # NIfTI is RAS
    return transform(np.linalg.inv(POSES[analysis.keys[scan].visit]), points)


def nearest(analysis, scan, angle, z):
    x, y, height = at_rest(analysis, scan).T
    return np.nanargmin(np.hypot(5 * (np.arctan2(y, x) - angle), height - z))


def test_volumes_come_back_within_five_per_cent_by_region_and_by_plaque(analysis):
    table = biomarkers(analysis)
    whole, plaques = table[table["region"] == WHOLE], analysis.findings.plaques
    for found in (whole, plaques[plaques["plaque"] == 1]):
        np.testing.assert_allclose(found["calcification_volume"], CALCIUM.sum() * VOXEL**3, rtol=0.05)
        np.testing.assert_allclose(
            found["lipid_volume"], [c.sum() * VOXEL**3 for c in CORES.values()], rtol=0.05
        )
        assert found["haemorrhage_volume"].tolist() == [0, 0]
        np.testing.assert_allclose(found["cap_thickness"], [1.0, 0.4], atol=VOXEL)
    np.testing.assert_allclose(whole["lipid_share"], 100 * whole["lipid_volume"] / whole["wall_volume"])
    assert plaques["cap_resolved"].tolist()[:2] == ["yes", "under two voxels"]
    (notice,) = (notice for notice in analysis.notices if "under two voxels" in notice)
    assert notice.startswith("P1/right/follow-up")
    assert str(quantity(analysis, "lipid_share")) == "Lipid-rich core, share of the wall (%)"


def test_thickness_comes_back_within_a_voxel_and_components_count_as_wall(analysis):
    values = analysis.maps.values
    for scan, lipid in enumerate((1.0, 2.2)):
        places = [[nearest(analysis, scan, a + turn, -6) for turn in (-0.1, 0, 0.1)] for a in (0.3, -0.5, 3)]
        assert values["lipid"][scan, places].mean(1) == pytest.approx([lipid, 0, 0], abs=VOXEL)
        assert values["calcification"][scan, places].mean(1) == pytest.approx([0, 0.9, 0], abs=VOXEL)
        assert values["thickness"][scan, places[0]].min() > 3.5


def test_a_core_that_grows_is_a_change_in_its_own_map_and_not_in_the_walls(analysis):
    (artery,) = analysis.study.arteries
    core = nearest(analysis, 0, 0.3, -6)
    assert subject_change(analysis, artery).verdict == "no change found"
    lipid = carotidmap.analyze(analysis.study, measure="lipid")
    change = subject_change(lipid, artery)
    assert change.significant[core] and change.change[core] == pytest.approx(1.2, abs=VOXEL)
    assert change.significant.mean() < 0.05


def test_intensity_is_the_mean_through_the_wall_in_hounsfield_units(analysis):
    assert analysis.kind.measure("intensity").unit == "HU"
    for scan in range(2):
        plain, calcium = nearest(analysis, scan, 3, -6), nearest(analysis, scan, -0.5, -6)
        levels, share = analysis.maps.values["intensity"][scan], 0.9 / analysis.maps.thickness[scan, calcium]
        assert levels[plain] == pytest.approx(60, abs=10)
        assert levels[calcium] == pytest.approx(60 + share * 840, rel=0.2)


def test_intensity_is_tested_only_on_a_shared_scale(rows, tmp_path):
    grey = np.where(WALL, 100, 30).astype("f4")
    own = [
        row
        | {"image": str(write_voxels(grey * gain, POSES[row["visit"]] @ AFFINE, tmp_path / f"{gain}.nrrd"))}
        for gain, row in enumerate(rows, 1)
    ]
    apart = analysed(own, tmp_path, measure="intensity")
    (artery,) = apart.study.arteries
    assert np.nanmedian(apart.maps.values["intensity"], axis=1) == pytest.approx([100, 200], rel=0.03)
    change = subject_change(apart, artery)
    assert np.isnan(change.change).all() and "image_scale" in change.sentence
    assert apart.findings.subjects["verdict"].tolist() == ["withheld"]
    shared = analysed([row | {"image_scale": "grey"} for row in own], tmp_path, measure="intensity")
    assert np.nanmedian(subject_change(shared, artery).change) == pytest.approx(100, rel=0.03)


def test_an_image_that_cannot_be_read_is_a_problem_unless_bad_input_is_skipped(rows, tmp_path, capsys):
    from carotidmap.cli import main

    (tmp_path / "study.csv").write_text(f"subject,file,image\nP1,{rows[0]['file']},gone.nii\n")
    assert main(["check", str(tmp_path / "study.csv")]) == 2
    assert "gone.nii: the file is missing" in capsys.readouterr().err
    study = carotidmap.load_study(tmp_path / "study.csv", skip_bad=True)
    with pytest.raises(carotidmap.InputError, match=r"P1.*gone\.nii: the file is missing"):
        carotidmap.load_study(tmp_path / "study.csv", previous=study)
    (scan,) = study.scans.values()
    assert any("image was not used" in notice for notice in scan.notices)


def test_shapes_lie_in_the_wall_of_the_views(analysis):
    core = nearest(analysis, 1, 0.3, -6)
    meshes = component_meshes(analysis, 1)
    assert list(meshes) == ["calcification", "lipid"]
    middle = (analysis.maps.shapes[1, core] + analysis.maps.inner[1, core]) / 2
    assert np.linalg.norm(meshes["lipid"].vertices.mean(0) - middle) < 1
    cut = reslice(analysis, (0, 1), core)[1].slices["across"]
    outline = component_outlines(analysis, 1, cut.to_file)["lipid"]
    assert np.linalg.norm(outline.mean((0, 1)) - cut.mark.mean(0)) < 1


def test_lumen_and_plaque_alone_give_a_map_of_plaque_thickness(tmp_path, rows):
    plaque = WALL & (TO_WALL < -1) & (np.abs(ANGLE) < 1.5) & (np.abs(Z + 6) < 6)
    masks = {
        "baseline": {"lumen": LUMEN, "plaque": plaque & False},
        "follow-up": {"lumen": LUMEN, "Plaque": plaque},
    }
    own = [
        {"visit": visit, "file": str(write_volume(each, AFFINE, tmp_path / f"{visit}.seg.nrrd"))}
        for visit, each in masks.items()
    ]
    found = analysed(own, tmp_path)
    assert found.measure.label == "plaque thickness" and str(quantity(found, "wall_volume")).startswith(
        "Plaque vol"
    )
    assert np.nanmax(found.maps.thickness, axis=1) == pytest.approx([0, 3.0], abs=VOXEL)
    assert np.nanmedian(found.maps.thickness[1]) < 0.02 and np.isfinite(found.maps.thickness).mean() > 0.8
    assert biomarkers(found).query("region == @WHOLE")["wall_volume"].tolist() == pytest.approx(
        [0, plaque.sum() * VOXEL**3], rel=0.05, abs=1
    )
    with pytest.raises(InputError, match="has plaque but no outer wall"):
        analysed([rows[0], own[1]], tmp_path)


def test_components_survive_saving(analysis, tmp_path):
    carotidmap.save_project(analysis, tmp_path / "a.carotid")
    opened = carotidmap.open_project(tmp_path / "a.carotid")
    assert biomarkers(opened).equals(biomarkers(analysis))
    assert opened.kind.measure("intensity").unit == "HU" and opened.study.records == analysis.study.records


def test_an_exported_surface_states_the_space_of_its_scan(analysis, tmp_path):
    first, second, _ = write_surfaces(analysis, tmp_path)
    assert [read(lumen=path).space for path in (first, second)] == ["LPS", "RAS"]


def test_one_artery_cannot_stand_for_both_sides(rows):
    both = [{"subject": "P1", "side": side, "file": rows[0]["file"]} for side in ("left", "right")]
    with pytest.raises(InputError, match=r"P1/(left|right)"):
        carotidmap.load_study(manifest_from_rows(both, "."))
