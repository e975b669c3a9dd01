import json
import shutil
import subprocess
import sys
from dataclasses import asdict
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from carotidmap.cli import main
from carotidmap.cli.arguments import DESIGN
from carotidmap.simulation.cohort import Design
from carotidmap.storage.studies import load_study
from carotidmap.study.corrections import save_corrections
from carotidmap.study.decisions import WHOLE_STUDY, Correction

QUICK = ("--no-figures", "--spacing", "1", "--max-iterations", "3")


def command(*arguments):
    return main([str(argument) for argument in arguments])


def run(study, folder, *options):
    assert command("run", study, "-o", folder, *options) == 0
    with np.load(folder / "maps.npz") as maps:
        return json.loads((folder / "summary.json").read_text()), dict(maps)


def edited(cohort, name, change):
    """A copy of the manifest, beside it, with other rows."""
    change(pd.read_csv(cohort)).to_csv(cohort.with_name(name), index=False)
    return cohort.with_name(name)


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cohort")
    assert command("simulate", "-o", folder, "--subjects", 3, "--repeats", 2, "--arms", 2) == 0
    return folder / "study.csv"


@pytest.fixture(scope="module")
def first(cohort, tmp_path_factory):
    folder = tmp_path_factory.mktemp("first")
    summary, maps = run(cohort, folder, *QUICK)
    return SimpleNamespace(folder=folder, project=folder / "study.carotid", summary=summary, maps=maps)


@pytest.fixture
def again(first, tmp_path):
    """A folder that holds an earlier run."""
    return shutil.copytree(first.folder, tmp_path / "again")


@pytest.fixture(scope="module")
def faulty(cohort):
    def spoil(rows):
        rows.loc[[2, 5], "file"] = ["empty.csv", "absent.csv"]
        return rows

    cohort.with_name("empty.csv").touch()
    return edited(cohort, "faulty.csv", spoil)


def loaded_by(*arguments):
    script = "import sys, atexit, carotidmap.cli as c; atexit.register(lambda: print(*sys.modules)); c.main()"
    return set(subprocess.check_output([sys.executable, "-c", script, *arguments], text=True).split())


def test_help_loads_no_library():
    assert {"--rescan-sd", "numpy", "rich", "PySide6"} & loaded_by("run", "--help") == {"--rescan-sd"}


def test_a_run_without_figures_loads_nothing_that_draws(cohort, again):
    loaded = loaded_by("run", cohort, "-o", again, *QUICK)
    assert {"Analysed", "matplotlib", "vtkmodules", "PySide6"} & loaded == {"Analysed"}


def test_simulate_offers_all_of_the_design():
    assert {name: default for name, (default, _) in DESIGN.items()} == asdict(Design())


def test_run_writes_the_documented_results(first):
    summary, size = first.summary, len(first.maps["template"])
    assert (summary["method"], summary["settings"]["spacing"]) == ("paired", 1)
    assert set(summary["seconds"]) == {"load", "map", "optimize", "statistics"}
    assert first.maps["landmarks"].shape == (6, size, 3) and first.maps["faces"].max() < size
    curve = pd.read_csv(first.folder / "convergence.csv")
    assert list(curve) == ["iteration", "seconds", "description_length"]
    ends = summary["description_length"]
    assert list(curve["description_length"].iloc[[0, -1]]) == pytest.approx([ends["initial"], ends["final"]])


def test_a_second_run_reads_only_changed_scans(cohort, first, again, monkeypatch):
    from carotidmap.readers import tracings

    read, original = [], tracings.read_tracings
    monkeypatch.setattr(tracings, "read_tracings", lambda r, kind: read.append(r.key) or original(r, kind))
    with next((cohort.parent / "contours").glob("sim-02*baseline*")).open("a") as edited:
        edited.write("\n")
    maps = run(cohort, again, *QUICK)[1]
    assert [(key.subject, key.visit) for key in read] == [("sim-02", "baseline")]
    np.testing.assert_allclose(maps["thickness"], first.maps["thickness"], atol=1e-4)


def test_a_damaged_earlier_project_is_replaced(cohort, again):
    (again / "study.carotid").write_text("damaged")
    assert run(cohort, again, *QUICK, "--method", "arc-length")[0]["scans"] == 6
    assert len(load_study(again / "study.carotid").keys) == 6


@pytest.mark.parametrize(
    ("options", "contrast"),
    [
        ("", "Change in VWT, baseline to follow-up: treated minus control"),
        ("--arms --per-year", "Change in VWT a year, over all visits"),
        ("--visits baseline --arms control treated", "Mean VWT at baseline: control minus treated"),
        (
            "--covariate ldl_change --adjust age",
            "Change in VWT, baseline to follow-up, against ldl_change, adj",
        ),
    ],
)
def test_a_project_keeps_its_maps_under_any_contrast(first, tmp_path, options, contrast):
    summary, maps = run(first.project, tmp_path, "--no-figures", "--rescan-sd", 0.1, *options.split())
    assert summary["contrast"].startswith(contrast) and summary["rescan_sd"]["value"] == 0.1
    np.testing.assert_array_equal(maps["landmarks"], first.maps["landmarks"])


def test_the_rescan_sd_is_estimated_from_another_study(first, tmp_path):
    summary = run(first.project, tmp_path, "--no-figures", "--rescan-study", first.project)[0]
    assert 0 <= summary["settings"]["rescan_sd"] < 0.2  # the simulated scans share no error
    assert any("estimated from" in notice for notice in summary["notices"])


def test_a_frozen_project_gains_scans_and_keeps_its_maps(cohort, tmp_path):
    before = run(edited(cohort, "early.csv", lambda rows: rows[:3]), tmp_path / "early", *QUICK)[1]
    after = run(cohort, tmp_path / "all", "--no-figures", "--frozen", tmp_path / "early" / "study.carotid")[1]
    np.testing.assert_array_equal(after["landmarks"][:3], before["landmarks"])
    assert np.isfinite(after["thickness"][3:]).mean() > 0.9


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--spacing 0", "--spacing must be between"),
        ("--ica-length 90", "--ica-length must be between"),
        ("--arms nobody", "no arm 'nobody'"),
        ("--visits follow-up baseline", "earlier visit first"),
        ("--rescan-sd 0.1 --rescan-study x.csv", "not both"),
        ("--frozen x.carotid --spacing 1", "keeps its settings"),
    ],
)
def test_bad_options_give_status_2_and_write_nothing(first, tmp_path, capsys, options, cause):
    assert command("run", first.project, "-o", tmp_path / "out", *options.split()) == 2
    assert cause in capsys.readouterr().err and not list(tmp_path.iterdir())


def test_inputs_and_unusable_folders_are_refused_before_any_work(cohort, first, capsys):
    manifest = edited(cohort, "subjects.csv", lambda rows: rows)
    for study, folder, cause in [
        (manifest, cohort.parent, "one of the study's inputs"),
        (first.project, first.folder, "would replace this project"),
        (cohort, cohort / "inside", "nothing can be written"),
    ]:
        assert command("run", study, "-o", folder) == 2
        message = capsys.readouterr().err
        assert cause in message and "Reading" not in message


def test_bad_scans_stop_a_run_unless_skipped(faulty, tmp_path, capsys):
    assert command("run", faulty, "-o", tmp_path, *QUICK) == 2
    assert "empty.csv" in capsys.readouterr().err and not list(tmp_path.iterdir())
    summary = run(faulty, tmp_path, *QUICK, "--skip-bad")[0]
    assert [scan["subject"] for scan in summary["skipped"]] == ["sim-02", "sim-03"] and summary["scans"] == 4


def test_check_lists_every_problem(faulty, first, capsys):
    assert command("check", faulty, "--method", "arc-length") == 2
    told = capsys.readouterr()
    assert all(word in told.err for word in ("sim-02", "empty.csv", "sim-03", "absent.csv"))
    assert "Read 4 of 6 scans: 2 problems" in told.out
    assert command("check", first.project, "--method", "arc-length") == 0


@pytest.mark.parametrize(
    ("error", "message"),
    [(KeyboardInterrupt(), "interrupted"), (OSError(28, "No space left"), "No space left")],
)
def test_an_interruption_or_a_full_disk_gives_status_1(first, tmp_path, monkeypatch, capsys, error, message):
    def fail(*_, **__):
        raise error

    monkeypatch.setattr("carotidmap.storage.exports.save_project", fail)
    assert command("run", first.project, "-o", tmp_path) == 1
    assert capsys.readouterr().err.endswith(f"carotidmap: {message}\n") and not list(tmp_path.iterdir())


def test_a_terminal_gets_a_bar_and_results_stay_on_standard_output(first, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    run(first.project, tmp_path, "--no-figures", "--modes", 8)
    told = capsys.readouterr()
    assert "\x1b[" in told.err and "Saving the project" in told.err
    assert told.out.startswith("Analysed 6 scans of 3 subjects") and "\x1b" not in told.out


def test_simulated_layers_can_be_analysed(tmp_path):
    assert (
        command("simulate", "-o", tmp_path, "--layers", "--subjects", 2, "--visits", 1, "--repeats", 1) == 0
    )
    maps = run(tmp_path, tmp_path / "out", "--no-figures", "--method", "arc-length")[1]
    truth = pd.read_csv(tmp_path / "truth" / "V01.csv")["thickness"]
    assert np.nanmedian(maps["thickness"][0]) == pytest.approx(truth.median(), abs=0.3)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a display")
def test_with_no_display_the_window_explains_and_the_demo_writes_a_new_folder(
    cohort, tmp_path, monkeypatch, capsys
):
    monkeypatch.delenv("DISPLAY")
    monkeypatch.chdir(tmp_path)
    assert command() == 1 and "no display" in capsys.readouterr().err
    assert command("rnu") == 2 and "no such study or command" in capsys.readouterr().err
    one_artery = load_study(edited(cohort, "one.csv", lambda rows: rows[:1]))
    monkeypatch.setattr("carotidmap.demo.demo_study", lambda *_: one_artery)
    (tmp_path / "carotidmap-demo").mkdir()
    assert command("demo") == 0
    assert str(tmp_path / "carotidmap-demo-2") in capsys.readouterr().out
    assert not list((tmp_path / "carotidmap-demo").iterdir())
    assert (tmp_path / "carotidmap-demo-2" / "report.html").exists()
    assert list(tmp_path.glob("carotidmap-demo-2/figures/**/*.pdf"))


def test_reproduce_gives_each_paper_a_folder_and_prints_its_headlines(tmp_path, monkeypatch, capsys):
    def experiment(folder, monitor):
        (folder / "table.csv").touch()
        return {"vaults": {"gain": 1 / 3}}

    for name in ("chen_chiu", "shi"):
        monkeypatch.setattr(f"carotidmap.experiments.{name}", SimpleNamespace(run=experiment), raising=False)
    assert command("reproduce", "-o", tmp_path) == 0
    assert {path.parent.name for path in tmp_path.rglob("table.csv")} == {"chen-chiu-2016", "shi-2007"}
    assert capsys.readouterr().out.count("  vaults\n    gain: 0.3333\n") == 2


def test_a_bad_image_stops_a_run_unless_it_is_skipped(cohort, tmp_path, capsys):
    study = edited(cohort, "imaged.csv", lambda rows: rows[:1].assign(image="gone.nii"))
    summary, maps = run(study, tmp_path, *QUICK, "--skip-bad")
    assert np.isfinite(maps["thickness"]).any() and "image was not used" in " ".join(summary["notices"])
    assert command("run", study, "-o", tmp_path, *QUICK) == 2
    assert "subject sim-01, " + str(cohort.with_name("gone.nii")) in capsys.readouterr().err


def test_a_project_names_later_decisions_and_respects_a_later_blinding(cohort, tmp_path, capsys):
    manifest = edited(cohort, "reviewed.csv", lambda rows: rows[:2])
    run(manifest, tmp_path / "first", *QUICK)
    study, project = load_study(manifest), tmp_path / "first" / "study.carotid"
    try:
        save_corrections(study.logged(Correction(study.keys[1], "exclude", "motion")))
        summary, _ = run(project, tmp_path / "second", "--no-figures")
        assert any("(motion) was made after this project" in notice for notice in summary["notices"])
        save_corrections(study.logged(Correction(WHOLE_STUDY, "blind", "")))
        assert command("run", project, "-o", tmp_path / "third") == 2
        assert "the study is blind" in capsys.readouterr().err
    finally:
        manifest.with_suffix(".corrections.json").unlink()
