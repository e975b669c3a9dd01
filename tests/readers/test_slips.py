import pytest

from carotidmap.core.errors import InputError
from carotidmap.readers.manifests.files import manifest_from_rows


def manifest(visits=("baseline",), **columns):
    """A row for each cell of the columns; a subject has one for each visit."""
    rows = [dict(zip(columns, map(str, cells), strict=True)) for cells in zip(*columns.values(), strict=True)]
    for i, row in enumerate(rows):
        row.setdefault("subject", f"P{i // len(visits)}")
        row |= {"visit": visits[i % len(visits)], "side": "left", "file": f"{i}.csv"}
    return manifest_from_rows(rows, ".")


@pytest.mark.parametrize("slip", ["placbo", "placeob", "plaxebo", "placeboo", "pla cebo", "statins"])
def test_an_arm_of_one_that_is_nearly_another_is_refused(slip):
    with pytest.raises(InputError, match=f"subject P4: row 5: only this person is in the group “{slip}”"):
        manifest(group=["statin", "statin", "placebo", "placebo", slip])


@pytest.mark.parametrize(
    ("usual", "rare"),
    [
        ("arm A", "arm B"),
        ("druga", "drugb"),
        ("dose 10", "dose 20"),
        ("treated", "untreated"),
        ("symptomatic", "asymptomatic"),
        ("male", "female"),
        ("APOE+", "APOE-"),
        ("type II", "type III"),
    ],
)
def test_an_arm_of_one_with_its_own_name_stands(usual, rare):
    assert manifest(group=[usual, usual, rare]).records[2].group == rare


def test_visits_must_agree_on_the_ica():
    with pytest.raises(InputError, match="rows 1, 2: `ica` is larger at baseline but smaller at follow-up"):
        manifest(("baseline", "follow-up"), ica=["larger", "smaller"])
    assert manifest(("baseline", "follow-up"), ica=["larger", "", "smaller", "smaller"]).records


def test_an_impossible_age_is_missing_and_a_wild_value_is_pointed_out():
    found = manifest(
        Age=[61, 670, 58, 72, 66, 69], ldl=[3.1, 2.8, 4.0, -999, 3.5, 2.2], crp=[1, 2, 3, 5, 9, 20]
    )
    assert [record.covariates.get("Age") for record in found.records] == [61, None, 58, 72, 66, 69]
    age, ldl = found.notices
    assert "P1: “Age” is 670" in age and "between 2.2 and 4, except for P3 (-999)" in ldl
    assert not manifest(age=[700, 820, 760]).notices  # months


def test_near_misses_among_categories_and_subjects_are_pointed_out():
    subjects, site = manifest(subject=["P01", "P-1", "P2"], site=["Leeds", "Leeds", "Leds"]).notices
    assert "P01 and P-1" in subjects and "“Leds”" in site


def test_a_wrong_year_is_pointed_out_or_refused():
    def dated(last):
        return manifest(
            ("baseline", "follow-up"), date=["2020-03-01", "2021-03-09"] * 4 + ["2020-03-01", last]
        )

    assert not dated("2021-06-01").notices
    assert "usually 373 days, but not for P4 (738 days)" in dated("2022-03-09").notices[0]
    with pytest.raises(InputError, match="71 years apart"):
        dated("2091-03-09")
