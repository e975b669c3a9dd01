"""One plan serves `run`, the project and Python."""

import json

import pandas as pd
import pytest

import carotidmap as cm
from tests.cli.test_commands import QUICK, command, edited, run

REGION = '[[regions]]\nname = "Outer bulb"\noutlines = [[[4, -4], [12, -4], [12, 4], [4, 4]]]\n'


@pytest.fixture(scope="module")
def planned(tmp_path_factory):
    """The manifest and the results of a run with a plan from a file."""
    folder = tmp_path_factory.mktemp("planned")
    assert command("simulate", "-o", folder, "--subjects", 8, "--repeats", 1, "--arms", 2, "--change", 1) == 0
    (folder / "plan.toml").write_text(f'primary = "max_value:Outer bulb"\nadjust = ["age"]\n{REGION}')
    options = "--method", "arc-length", "--plan", folder / "plan.toml", "--secondary", "wall_volume"
    run(folder / "study.csv", folder / "results", *QUICK, *options)
    return folder / "study.csv", folder / "results"


def test_the_primary_result_leads_the_summary_and_the_table(planned):
    summary = json.loads((planned[1] / "summary.json").read_text())
    first, second = pd.read_csv(planned[1] / "endpoints.csv").head(2).to_dict("records")
    assert (first["biomarker"], first["region"], second["role"]) == ("max_value", "Outer bulb", "secondary")
    for name in ("effect", "lower", "upper", "p", "people"):
        assert summary["primary"][name] == pytest.approx(first[name])
    assert first["contrast"] == summary["contrast"]
    assert summary["contrast"].endswith("treated minus control, adjusted for age")
    assert "age" in pd.read_csv(planned[1] / "biomarkers.csv")


def test_a_project_run_again_keeps_its_plan_and_can_write_it(planned, tmp_path, capsys):
    project, file = planned[1] / "study.carotid", tmp_path / "plan.toml"
    summary = run(project, tmp_path / "again", "--no-figures", "--write-plan", file)[0]
    assert summary["primary"] == json.loads((planned[1] / "summary.json").read_text())["primary"]
    assert capsys.readouterr().out.splitlines()[1].startswith("Primary endpoint: Maximum VWT (Outer bulb), ")
    assert cm.read_plan(file) == cm.open_project(project).plan
    summary = run(project, tmp_path / "again", "--no-figures", "--adjust", "--primary", "mean_value")[0]
    assert (summary["primary"]["region"], summary["plan"].get("adjust")) == ("Whole", None)


def test_a_wrong_endpoint_is_refused_and_no_file_is_lost_to_a_plan(planned, tmp_path, capsys):
    project = planned[1] / "study.carotid"
    assert command("run", project, "-o", tmp_path, "--primary", "volume") == 2
    assert "biomarker 'volume', but the study has wall_volume" in capsys.readouterr().err
    for path in (project, planned[0]):
        assert command("run", project, "-o", tmp_path, "--write-plan", path) == 2


def test_changing_arms_and_covariates_maps_nothing_again(planned, monkeypatch):
    def unblinded(rows):
        return rows.assign(group=rows.group.map({"control": "B", "treated": "A"}), age=rows.age + 1, bmi=25)

    def fail(*args, **more):
        raise AssertionError("work was done again")

    earlier = cm.open_project(planned[1] / "study.carotid")
    monkeypatch.setattr(type(earlier.kind), "build_scan", fail)
    study = cm.load_study(edited(planned[0], "unblinded.csv", unblinded), previous=earlier.study)
    again = cm.analyze(study, earlier.settings, plan=earlier.plan, previous=earlier)
    assert again.maps is earlier.maps
    assert again.findings.primary["effect"] == pytest.approx(-earlier.findings.primary["effect"])
