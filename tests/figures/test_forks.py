import subprocess
import sys

import pytest

READING_GLYPHS = """
from carotidmap.core import forking
from carotidmap.core.monitor import Monitor
from carotidmap.core.parallel import in_copies
from carotidmap.figures.drawing.fonts import glyph

def outlines(step):
    found = {code: glyph.__wrapped__(chr(code), False) for code in list(range(33, 1200))[::step] * 5}
    return {code: each.vertices.tobytes() for code, each in found.items() if each}

forking.allow()
alone = outlines(1)
assert len(alone) > 300
assert in_copies(outlines, [1, -1] * 4, "", Monitor()) == [alone] * 8
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")
def test_forks_read_the_right_glyphs_from_a_font_that_was_opened_before_them():
    done = subprocess.run([sys.executable, "-c", READING_GLYPHS], capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
