import numpy as np
import pandas as pd

from carotidmap.gui.review.refused import SHOW, RefusedScans
from tests.gui.driving import answer, click_row, messages, settle, wait_until
from tests.gui.test_review import review


def with_labels_exchanged(file):
    table = pd.read_csv(file)
    table["boundary"] = table["boundary"].map({"wall": "lumen", "lumen": "wall"})
    table.to_csv(file, index=False)
    return table


def test_a_refused_scan_is_drawn_as_it_was_read(opened, copied):
    manifest = copied(subjects=1, shared_error=0.3)
    table = with_labels_exchanged(max((manifest.parent / "contours").iterdir()))
    window = opened(manifest)
    space = review(window)
    settle(window)
    assert space.items[0].state == "Not read" and "swapped" in space.doubts.text()
    anatomy = space.views.anatomy
    assert anatomy.key == space.items[0].key and anatomy.carotid is None
    assert np.isclose(np.ptp(anatomy.heights), np.ptp(table["z"]))
    assert len(anatomy.slice_at(3).inner) and not messages(window)


def test_scans_are_drawn_even_if_every_one_is_refused_and_the_open_study_stays(opened, copied):
    window, manifest = opened(subjects=1, shared_error=0.3), copied(subjects=1, shared_error=0.3)
    assert review(window).tally.text() == "None in doubt"
    study, (first, second) = window.session.study, sorted((manifest.parent / "contours").iterdir())
    table = with_labels_exchanged(first)
    second.write_text("no contours")
    window.files.guarded = lambda act: act()
    window.files.open([manifest])
    settle(window)
    answer(window, SHOW)
    (dialog,) = window.findChildren(RefusedScans)
    wait_until(lambda: dialog.views.anatomy)
    assert "swapped" in dialog.cause.text() and "Lumen" in dialog.views.key.text()
    assert np.isclose(np.ptp(dialog.views.anatomy.heights), np.ptp(table["z"]))
    click_row(dialog.scans, 1)
    wait_until(lambda: "Nothing could be read" in dialog.views.view.scenes[0].message)
    dialog.accept()
    assert window.session.study is study and not messages(window)
