import re
from dataclasses import replace

import pytest
from matplotlib.text import Text

from carotidmap.core.errors import InputError
from carotidmap.figures.choices import FigureChoices
from carotidmap.figures.layouts import make_drawing, make_figure
from carotidmap.figures.methods import DISCLAIMER, methods
from carotidmap.figures.output import write_each_subject, write_figures
from carotidmap.figures.panels import SubjectView
from carotidmap.figures.report import write_report
from carotidmap.figures.request import Request
from carotidmap.figures.saving import figure_bytes
from carotidmap.storage.project import open_project
from tests.figures.studies import analysed, words
from tests.storage.test_format_1 import unpacked


def with_manifest(mapped, **changes):
    return replace(mapped, study=replace(mapped.study, manifest=replace(mapped.study.manifest, **changes)))


def test_run_writes_a_figure_and_a_page_for_each_subject(tmp_path):
    written = write_figures(analysed("lumen"), tmp_path)
    assert sorted(written) == sorted(path for path in tmp_path.rglob("*") if path.is_file())
    (page,), (_,) = tmp_path.glob("subjects/*-report.pdf"), tmp_path.glob("subjects/*.png")
    assert re.findall(rb"/MediaBox \[ 0 0 (\d+)\S* (\d+)", page.read_bytes()) == [(b"595", b"841")]


def test_awkward_names_stay_inside_the_folder(tmp_path):
    mapped = analysed("trial")
    write_each_subject("subject", Request(mapped), tmp_path / "out", ["png"], dpi=20)
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert [path.parent for path in files] == [tmp_path / "out"] * len(mapped.study.arteries)


def test_the_report_is_self_contained_and_escapes_names(tmp_path):
    mapped = analysed("trial")
    write_report(mapped, tmp_path / "report.html")
    text = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "<b>" not in text and "&lt;b&gt;x&lt;/b&gt;" in text and "张三" in text
    assert set(re.findall(r'(?:src|href)="(data:|#|.)', text)) == {"data:", "#"}
    assert DISCLAIMER in text and "This cohort is simulated." in text and "0.6 mm apart" in text


def test_an_input_is_never_overwritten(tmp_path):
    path = tmp_path / "study.csv"
    path.write_text("subject")
    with pytest.raises(InputError, match="inputs"):
        write_report(with_manifest(analysed("lumen"), path=str(path)), path)
    assert path.read_text() == "subject"


def test_methods_state_what_was_done_and_nothing_else():
    trial, lumen = analysed("trial"), analysed("lumen")
    group = replace(trial.findings.group, permutations=99)
    text = methods(replace(trial, settings=replace(trial.settings, rescan_sd=0.12)), group)
    for fact in ("method paired", "8 modes", "surface normal", "rescan SD of 0.12 mm", "99 permutations"):
        assert fact in text
    assert not re.search("thickness|optimised|rescan|registered", methods(lumen))


def test_a_subject_s_page_names_nobody_else():
    mapped = analysed("trial")
    own, other = list(mapped.study.arteries)[:2]
    mapped = with_manifest(mapped, notices=(f"Odd date for {other.subject}.", "Dates are day first."))
    mapped = replace(mapped, layout=replace(mapped.layout, flags=dict.fromkeys(mapped.keys, ("blurred",))))
    figure = make_figure("subject-page", Request(mapped, SubjectView(own)))
    text = " ".join(artist.get_text() for artist in figure.artists if isinstance(artist, Text))
    assert "blurred" in text and DISCLAIMER in text and other.subject not in text


def test_figures_drawn_in_threads_are_those_drawn_alone(tmp_path):
    mapped = analysed("disk")
    write_figures(mapped, tmp_path, choices=FigureChoices(dpi=50))
    assert (tmp_path / "group.png").read_bytes() == figure_bytes(
        make_drawing("group", Request(mapped)), "png", 50
    )
    first = min(tmp_path.glob("subjects/*.png")).read_bytes()
    assert first == figure_bytes(make_drawing("subject", Request(mapped)), "png", 50)


@pytest.mark.parametrize("kind", ["carotid", "layer"])
def test_a_project_of_the_first_release_gives_its_figures_and_report(kind, tmp_path):
    opened = open_project(unpacked(kind, tmp_path))
    write_figures(opened, tmp_path / "figures", choices=FigureChoices(dpi=50))
    write_report(opened, tmp_path / "report.html", drawn=tmp_path / "figures")
    assert len(list(tmp_path.glob("figures/subjects/*-report.pdf"))) == len(opened.study.arteries)
    assert "data:image/png" in (tmp_path / "report.html").read_text(encoding="utf-8")
    followed = max(opened.study.arteries, key=lambda artery: len(opened.study.arteries[artery]))
    text = words(make_drawing("subject-page", Request(opened, SubjectView(followed))))
    assert "Measured change" in text and "false discovery rate" in text and "with CarotidMap 0.1.0" in text
    assert not re.search("noise taken out|any false finding|least squares", text)
