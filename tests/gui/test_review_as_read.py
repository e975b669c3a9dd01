import numpy as np
import pandas as pd

from tests.gui.driving import messages, settle
from tests.gui.test_review import review


def test_a_refused_scan_is_drawn_as_it_was_read(opened, copied):
    manifest = copied(subjects=1, shared_error=0.3)
    file = max((manifest.parent / "contours").iterdir())
    table = pd.read_csv(file)
    table["boundary"] = table["boundary"].map({"wall": "lumen", "lumen": "wall"})
    table.to_csv(file, index=False)
    window = opened(manifest)
    space = review(window)
    settle(window)
    assert space.items[0].state == "Not read" and "swapped" in space.doubts.text()
    anatomy = space.views.anatomy
    assert anatomy.key == space.items[0].key and anatomy.carotid is None
    assert np.isclose(np.ptp(anatomy.heights), np.ptp(table["z"]))
    assert len(anatomy.slice_at(3).inner) and not messages(window)
