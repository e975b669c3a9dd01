from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from carotidmap.cli import main
from carotidmap.core.errors import InputError
from carotidmap.figures.choices import (
    FigureChoices,
    choices_to_data,
    read_figure_choices,
    write_figure_choices,
)
from carotidmap.figures.forest import Forest
from carotidmap.figures.layouts import LAYOUTS, check_choices, make_drawing
from carotidmap.figures.pages.graph import colour_of
from carotidmap.figures.pages.trial import endpoint_rows
from carotidmap.figures.panels import GroupView, Look
from carotidmap.figures.request import Request
from carotidmap.figures.scales import SERIES
from carotidmap.findings.analysis import conclude
from carotidmap.findings.plan import Plan
from carotidmap.findings.runs import RunInk
from carotidmap.storage.project import read_choices, save_project
from carotidmap.study.runs import run_of
from tests.figures.studies import analysed, words
from tests.study.synthetic import cohort, mapped_study, record


@cache
def tubes():
    """Two arms, with a focal change in one. Person 009 missed the second visit; nobody was traced twice."""
    scans = cohort(14, 1.0, ("control", "treated"))
    mapped = mapped_study(scans[:19] + scans[20:], permutations=199)
    return conclude(mapped, plan=Plan(primary="max_value:Bulb", secondary=["mean_value", "max_value"]))


def drawn(name, mapped=None, **choices):
    return make_drawing(name, Request(mapped or tubes(), choices=FigureChoices(**choices)))


def test_no_figure_of_a_group_names_anyone_but_the_sheet_and_that_can_be_numbered():
    mapped = analysed("trial")
    starts = [artery.subject[:12] for artery in mapped.study.arteries]
    assert any(start in " ".join(mapped.findings.group.notes) for start in starts)
    for name, layout in LAYOUTS.items():
        if not layout.per_subject and not layout.why_not(Request(mapped)):
            drawing = drawn(name, mapped, numbered=True)
            assert not any(start in words(drawing) + drawing.caption for start in starts), name
    assert "=1+1" in words(drawn("sheet", mapped)) and "6 " in words(drawn("sheet", mapped, numbered=True))


def test_the_group_figure_counts_those_left_out_and_remarks_only_on_the_test_shown():
    text = words(drawn("group"))
    assert "Left out of the map: 1 (" in text and "009" not in text and "published" not in text
    published = make_drawing("group", Request(tubes(), view=GroupView(look=Look("published"))))
    assert "published tests need" in words(published)


def test_someone_who_counts_in_the_endpoints_alone_is_not_named_either():
    scans = [(record(f"p{k}", v), 1 + 0.1 * k * v) for k in range(7) for v in range(3)]
    mapped = conclude(mapped_study(scans[:-1], permutations=99))
    assert "p6" in " ".join(mapped.findings.group.notes)
    assert "Left out of the map: 1 (" in drawn("group", mapped).caption and "p6" not in words(
        drawn("group", mapped)
    )


def test_a_significant_region_carries_its_p():
    p = tubes().findings.group.clusters["corrected_p"][0]
    assert f"p = {p:.3f}" in words(drawn("group")) and "p =" not in words(drawn("group", cluster_p=False))


def test_words_can_be_switched_off_or_replaced_and_the_caption_keeps_them():
    usual, bare = drawn("group"), drawn("group", show_titles=False, show_footnotes=False, width="single")
    assert "treated minus control" in words(usual) and "mean shape" in words(usual)
    assert "treated minus control" not in words(bare) and "mean shape" not in words(bare)
    assert bare.caption == usual.caption and "(a) Control. (b) Treated. (c) Difference." in bare.caption
    assert (bare.width, usual.width) == (85, 180)
    own = drawn(
        "subject", titles={"subject": "Case {subject}"}, footnotes={"subject": "Mine"}, letters="upper"
    )
    assert own.caption.startswith("Case 000 left.") and "B  Follow-up" in words(own) and "Mine" in words(own)
    assert "a  " not in words(drawn("group", letters="none"))


def test_simulated_data_and_the_patient_s_page_keep_their_words():
    mapped = analysed("lumen")
    assert "Simulated data" in words(drawn("subject", mapped, show_titles=False))
    page = drawn("subject-page", mapped, show_footnotes=False, width="single", titles={"subject-page": "x"})
    assert words(page) == words(drawn("subject-page", mapped)) and page.width == 210


def test_the_forest_leads_with_the_plan_and_shows_the_rows_chosen():
    text = words(drawn("endpoints"))
    assert (
        text.index("Primary")
        < text.index("Maximum VWT, Bulb")
        < text.index("Secondary")
        < text.index("Exploratory")
    )
    request = Request(tubes(), choices=FigureChoices(endpoints=("Max value:ICA", "max_value")))
    rows = endpoint_rows(request)
    assert rows[["biomarker", "region"]].to_numpy().tolist() == [["max_value", "ICA"], ["max_value", "Whole"]]
    forest = Forest.of(tubes(), request.result.contrast, rows)
    assert forest.label == "Effect (mm)"
    np.testing.assert_array_equal(forest.intervals[:, 1], rows["effect"])
    assert f"2 of {len(endpoint_rows(Request(tubes())))} endpoints" in words(
        make_drawing("endpoints", request)
    )


def test_the_arms_means_are_of_the_primary_endpoint_and_the_flow_adds_up():
    means = drawn("visits").caption
    assert means.startswith("Maximum VWT (Bulb) over the visits.") and "control 7, 7; treated 7, 6" in means
    flow = words(drawn("flow"))
    for count in (
        "Enrolled (n = 14)",
        "Treated (n = 7)",
        "Follow-up (n = 6)",
        "Excluded (n = 1)",
        "Analysed (n = 6)",
    ):
        assert count in flow


def test_compared_runs_keep_their_names_and_colours_and_name_no_master():
    mapped = analysed("trial")
    runs = tuple(
        replace(
            run_of(mapped), number=number, settings=replace(mapped.settings, method="published", master=name)
        )
        for number, name in ((3, "smith"), (4, "jones"))
    )
    names = ["Run 3: published, master scan A", "Run 4: published, master scan B", "Run 5: paired"]
    for layout in ("convergence", "quality", "runs"):
        drawing = make_drawing(layout, Request(mapped, runs=runs))
        assert all(name in words(drawing) for name in names)
        colours = {lines.colour for lines in drawing.lines}
        assert {colour_of(RunInk(place)) for place in (2, 3, 4)} <= colours and not colours & set(SERIES)


def test_choices_come_back_from_their_file(tmp_path):
    look = Look("published", "fade", ranges={"change": (-1.0, 1.0)})
    choices = FigureChoices(
        120, 600, "upper", False, endpoints=("max_value:Bulb",), titles={"group": 'A "b"'}, look=look
    )
    write_figure_choices(choices, tmp_path / "f.toml")
    assert read_figure_choices(tmp_path / "f.toml") == choices


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("width = 5", "width must be"),
        ("width = 'triple'", "width must be"),
        ("letter = 'upper'", "no choice 'letter'"),
        ("numbered = 'no'", "true or false"),
        ("titles = 'Mine'", "by the layout's name"),
        ("[look]\nstyle = 'neon'", "style must be"),
        ("[look]\nranges = {change = 1}", "two numbers"),
        ("width: 85", "cannot be read"),
    ],
)
def test_a_faulty_file_is_refused_with_its_name_and_the_cause(tmp_path, line, cause):
    (tmp_path / "f.toml").write_text(line)
    with pytest.raises(InputError, match=f"f.toml.*{cause}"):
        read_figure_choices(tmp_path / "f.toml")


@pytest.mark.parametrize(
    "wrong", [{"titles": {"grup": "x"}}, {"endpoints": "volume"}, {"endpoints": "max_value:Knee"}]
)
def test_a_misspelt_name_is_refused(wrong):
    with pytest.raises(InputError, match=r"grup|volume|Knee"):
        check_choices(tubes(), Plan(), FigureChoices(**wrong))


def test_run_takes_the_project_s_choices_or_those_of_a_file(tmp_path):
    mapped, saved = analysed("curve"), FigureChoices(dpi=50, titles={"group": "From the project"})
    save_project(mapped, tmp_path / "p.carotid", view={"figures": choices_to_data(saved)})
    write_figure_choices(replace(saved, titles={"group": "From the file"}), tmp_path / "f.toml")
    for title, options in (("project", []), ("file", ["--figure-choices", str(tmp_path / "f.toml")])):
        assert main(["run", str(tmp_path / "p.carotid"), "-o", str(tmp_path / "out"), *options]) == 0
        assert f"group\nFrom the {title}." in (tmp_path / "out/figures/captions.txt").read_text("utf-8")
        kept = read_choices(tmp_path / "out/study.carotid")[1]["figures"]
        assert kept["titles"] == {"group": f"From the {title}"}
