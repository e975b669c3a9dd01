from datetime import date

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from carotidmap.core.errors import InputError
from carotidmap.readers import limits
from carotidmap.readers.manifests import rows
from carotidmap.readers.manifests.files import manifest_from_rows, read_manifest, write_manifest

CLEAN = """subject,visit,side,file,date,group,age
007,baseline,left,données/a b.csv,2021-03-25,statin,61.5
007,follow-up,left,données/b.csv,2022-04-01,statin,62.5
Müller,baseline,right,données/c.csv,2021-05-06,placebo,
"""


def load(folder, text, name="study.csv"):
    (folder / name).write_bytes(text.encode() if isinstance(text, str) else text)
    return read_manifest(folder / name)


def problems(folder, text):
    with pytest.raises(InputError) as caught:
        load(folder, text)
    return str(caught.value)


def visits(*names, dates=None):
    days = dates or [""] * len(names)
    table = [{"subject": "a", "file": "f", "visit": v, "date": d} for v, d in zip(names, days, strict=True)]
    return manifest_from_rows(table, ".")


def test_a_clean_manifest(tmp_path):
    manifest = load(tmp_path, CLEAN)
    first, second, third = manifest.records
    assert (manifest.kind, manifest.visits, manifest.notices) == ("carotid", ("baseline", "follow-up"), ())
    assert first.key == ("007", "left", "baseline") and first.order < second.order
    assert first.sources[0].file == str(tmp_path / "données" / "a b.csv")
    assert (first.date, first.group, first.covariates) == ("2021-03-25", "statin", {"age": 61.5})
    assert third.covariates == {}


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace(",", ";").replace(".5", ",5"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        "\ufeff" + CLEAN.replace("\n", "\r\n").replace("/", "\\"),
        CLEAN.replace("\n", "\r"),
        CLEAN.encode("cp1252"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        'The "trial, by subject\n\n,,,\n' + CLEAN.replace("\n", "\n\n") + ",,,,,,\n",
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("subject,visit,side", " Subject,VISIT ,Side")
        .replace("left", "L")
        .replace("right", "Right"),
        CLEAN.replace("placebo,", "placebo,NA"),
        CLEAN.replace("placebo,", "placebo"),
        CLEAN.replace("2021-03-25", "25/03/2021")
        .replace("2022-04-01", "1/4/22")
        .replace("2021-05-06", "6 May 2021"),
        CLEAN.replace("2021-03-25", "3/25/2021")
        .replace("2022-04-01", "4/1/2022 0:00")
        .replace("2021-05-06", "20210506"),
        CLEAN.replace("2021-03-25", "44280")
        .replace("2022-04-01", "01.04.2022")
        .replace("2021-05-06", "2021/5/6"),
    ],
    ids=lambda _: "",
)
def test_tables_as_people_save_them_equal_the_clean_one(tmp_path, text):
    assert load(tmp_path, text) == load(tmp_path, CLEAN)


def test_a_workbook_with_a_title_real_dates_and_a_cover_sheet(tmp_path):
    clean = load(tmp_path, CLEAN)
    table = pd.read_csv(tmp_path / "study.csv", dtype={"subject": str})
    table["date"] = table["date"].map(date.fromisoformat)
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        pd.DataFrame({"notes": ["none"]}).to_excel(book, sheet_name="Cover")
        table.to_excel(book, sheet_name="Scans", index=False, startrow=3, startcol=1)
    assert read_manifest(tmp_path / "book.xlsx").records == clean.records


def test_a_subject_merged_down_its_rows_is_in_each(tmp_path):
    table = pd.DataFrame({"subject": "P1", "visit": ["pre", "post"], "file": ["a", "b"]})
    table.set_index(["subject", "visit"]).to_excel(tmp_path / "a.xlsx", merge_cells=True)
    assert [str(r.key) for r in read_manifest(tmp_path / "a.xlsx").records] == ["P1/pre", "P1/post"]


def test_paths_typed_on_windows_find_their_files(tmp_path):
    (tmp_path / "Data").mkdir()
    (tmp_path / "Data" / "Lumen.STL").touch()
    (record,) = load(tmp_path, "subject,lumen\n1,.\\data\\lumen.stl").records
    assert (tmp_path / "Data" / "Lumen.STL").samefile(record.sources[0].inner)
    assert record.key == ("1", "", "baseline")


def test_every_problem_is_listed_with_its_row(tmp_path):
    message = problems(
        tmp_path,
        "Title\nsubject,side,file,lumen,units,group\n"
        "a,up,f,,,x\n\nb,,f,,,x\nc,left,,,inch,x\n,left,f,,,x\nd,left,f,l,,x\nd,right,f,,,y\ne,l,f\ne,L,g\n",
    )
    for expected in (
        "row 3: `side` is “up”",
        "row 5: no `side`",
        "row 6: no geometry",
        "row 6: `units` is “inch”",
        "row 7: no `subject`",
        "row 8: give either",
        "rows 8, 9: one person has more than one `group`",
        "rows 10, 11: duplicate",
    ):
        assert expected in message
    assert all("study.csv" in line for line in message.splitlines())


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("subject,file\n", "no rows"),
        ("name,file\na,b\n", "subject"),
        ("subject,file,File\na,b,c\n", "more than one column"),
        ("subject,file\na,b,c\n", "row 2 has more cells"),
        ("subject,file\n" + "a,b\n" * 60 + "a,b,c\n", "row 62 has more cells"),
        ("subject,wall\na,b\n", "needs `lumen`"),
        ("subject,lumen,outer\na,b,c\n", "not both"),
        ("subject,file,date\na,b,01/02/2024\n", "2024-01-02 or 2024-02-01"),
        ("subject,file,date\na,b,March 2024\n", "not a date"),
        ("subject,visit,file,date\na,1,b,25/02/2024\na,2,b,02/25/2024\n", "mix"),
    ],
    ids=lambda value: value[:20],
)
def test_a_faulty_table_is_refused_with_its_cause(tmp_path, text, cause):
    assert cause in problems(tmp_path, text)


@pytest.mark.parametrize(
    ("cell", "value", "notice"),
    [
        ("1,071.25", 1071.25, ""),
        ("1.071,25", 1071.25, ""),
        ("1\xa0071", 1071, ""),
        ("−0,5", -0.5, ""),
        ("1,071", 1.071, "read as 1.071"),
        ("about 3", "about 3", "read as text"),
    ],
)
def test_a_covariate_is_a_number_or_a_notice_says_why_not(tmp_path, cell, value, notice):
    manifest = load(tmp_path, f"subject;outer;dose\na;f;{cell}\nb;f;2\nc;f;3\n")
    assert manifest.records[0].covariates == {"dose": value}
    assert notice in "".join(manifest.notices) and bool(manifest.notices) == bool(notice)


def test_a_layer_study_needs_no_sides(tmp_path):
    assert load(tmp_path, "subject,outer\n1,a\n2,b\n").kind == "layer"
    assert load(tmp_path, "subject,file,outer_label\n1,a,1+2\n").records[0].sources[0].outer_label == "1+2"


def test_repeats_gather_into_one_scan_however_they_are_spelled(tmp_path):
    text = "subject,visit,repeat,file,note\nP1,Baseline,1,a,x\np1,BL,2,b,y\nP1,Baseline,3,c,\n"
    (record,) = load(tmp_path, text).records
    assert record.key == ("P1", "", "Baseline") and len(record.sources) == 3
    assert record.covariates == {}


@pytest.mark.parametrize(
    "order",
    [
        ("baseline", "follow-up"),
        ("BL", "FU"),
        ("pre", "post"),
        ("Pre-op", "Post-op"),
        ("baseline", "followup1", "Follow-up 2", "FU10"),
        ("baseline", "month 6", "month 12"),
        ("1 year", "1.5 years", "2 years"),
        ("visit-2", "visit-10"),
        ("day -7", "day 0"),
        ("0", "1", "2"),
    ],
)
def test_visits_are_ordered_by_their_names(order):
    manifest = visits(*order[::-1])
    assert manifest.visits == order
    assert [r.key.visit for r in sorted(manifest.records, key=lambda r: r.order)] == list(order)


@pytest.mark.parametrize(
    "names",
    [
        ("A", "B"),
        ("baseline", "screening"),
        ("baseline", "pre"),
        ("baseline", "week -2"),
        ("baseline", "followup", "followup2"),
        ("6 months", "1 year"),
        ("v1_2", "v2_1"),
    ],
)
def test_any_other_order_is_asked_for(names):
    with pytest.raises(InputError, match=r"order of the visits.*`date`"):
        visits(*names)


def test_dates_come_before_names_and_a_clash_is_told():
    assert visits("A", "B", dates=["2022-01-01", "2021-01-01"]).visits == ("B", "A")
    assert visits("rescan2", "rescan1", dates=["2022-01-01"] * 2).visits == ("rescan1", "rescan2")
    clash = visits("baseline", "follow-up", dates=["2022-01-01", "2021-01-01"])
    assert clash.visits == ("follow-up", "baseline") and "against their names" in clash.notices[0]
    for dates in (["2022-01-01", "2022-01-01"], ["2022-01-01", ""]):
        with pytest.raises(InputError, match="order of the visits"):
            visits("A", "B", dates=dates)


def test_staggered_entry_and_missed_visits_keep_the_order(tmp_path):
    text = "a,l,f,exit,2020-06-01\na,l,f,mid,2020-01-01\nb,l,f,mid,2023-06-01\nb,l,f,start,2023-01-01\n"
    assert load(tmp_path, "subject,side,file,visit,date\n" + text).visits == ("start", "mid", "exit")


@pytest.mark.parametrize("name", ["a.csv", "a.tsv", "a.xlsx"])
@settings(derandomize=True, deadline=None, max_examples=25)
@given(
    subject=st.sampled_from(["007", "NA", "=1+1", "'=x", "-3", "1e3", "TRUE"])
    | st.text('ab ,;"éüßŁ中ξ=', min_size=1).map(str.strip).filter(bool)
)
def test_a_saved_manifest_reads_back_the_same(tmp_path_factory, name, subject):
    folder = tmp_path_factory.mktemp("saved")
    table = [{"subject": subject, "lumen": str(folder.parent / "x" / "a.stl"), "side": "", "Dose": "-1.5"}]
    write_manifest(table, folder / name)
    manifest = read_manifest(folder / name)
    assert manifest.records == manifest_from_rows(table, folder).records
    assert manifest.records[0].key.subject == subject


def test_a_saved_manifest_has_relative_paths_and_no_formulas(tmp_path):
    write_manifest([{"subject": "=1+1", "file": str(tmp_path / "x" / "a.csv")}], tmp_path / "study.csv")
    assert (tmp_path / "study.csv").read_text("utf-8-sig").split() == ["subject,file", "'=1+1,x/a.csv"]


def test_a_folder_opens_its_one_manifest(tmp_path):
    with pytest.raises(InputError, match="no manifest"):
        read_manifest(tmp_path)
    (tmp_path / "points.csv").write_text("boundary,x,y,z\n")
    (tmp_path / "ages.csv").write_text("subject,age\n1,60\n")
    trial = load(tmp_path, CLEAN, "trial.csv")
    assert read_manifest(tmp_path) == trial
    load(tmp_path, CLEAN, "other.csv")
    with pytest.raises(InputError, match=r"other\.csv, trial\.csv"):
        read_manifest(tmp_path)
    assert load(tmp_path, CLEAN) == read_manifest(tmp_path)


def test_too_many_scans_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(rows.limits, "SCANS", limits.Limit(2, "scans"))
    assert "3 scans; the limit is 2" in problems(tmp_path, CLEAN)
