import os
import subprocess
import sys

import joblib
import pytest

from carotidmap.core.monitor import Monitor
from carotidmap.core.parallel import for_each


@pytest.mark.parametrize("backend", ["multiprocessing", "threading", "sequential"])
def test_every_back_end_gives_the_results_in_order_with_progress(backend):
    reports = []

    class Listener(Monitor):
        def progress(self, task, done, total):
            reports.append(done)

    with joblib.parallel_config(backend=backend):
        assert for_each(abs, range(-40, 0), "Counting", Listener()) == list(range(40, 0, -1))
    assert reports[0] == 0 and reports[-1] == 40 and len(reports) > 2


def test_kernels_run_where_no_cache_can_be_written(tmp_path):
    """A file in each cache folder's place blocks it, for root too."""
    (tmp_path / "__pycache__").touch()
    (tmp_path / "home").touch()
    script = tmp_path / "doubling.py"
    script.write_text(
        "from carotidmap.core.arrays import kernel\n@kernel\ndef f(x): return 2 * x\nprint(f(21))"
    )
    blocked = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), str(tmp_path / "home"))
    done = subprocess.run([sys.executable, script], env=os.environ | blocked, capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("42\n", "")


def test_a_cached_kernel_loads_without_the_compiler(tmp_path):
    script = tmp_path / "zeros.py"
    script.write_text(
        "import sys, numpy as np\nfrom carotidmap.core.arrays import kernel\n"
        "@kernel\ndef f(n): return np.zeros(n)\nprint(len(f(3)), 'numba.np.linalg' in sys.modules)"
    )
    runs = [subprocess.check_output([sys.executable, script], text=True).split() for _ in range(2)]
    assert runs == [["3", "True"], ["3", "False"]]


FORKING = """
import os, signal, sys, time
from carotidmap.core import forking
from carotidmap.core.errors import InputError
from carotidmap.core.monitor import Monitor
from carotidmap.core.parallel import in_copies

def refuse(number):
    raise InputError("it is odd", "S1", "a.csv")

def kill_original(number):
    os.kill(original, signal.SIGKILL)
    time.sleep(600)

original = os.getpid()
assert not forking.can_fork()
forking.allow()
found = in_copies(lambda number: (2 * number, os.getpid(), forking.can_fork()), range(9), "", Monitor())
assert [each[0] for each in found] == list(range(0, 18, 2))
assert all(process != original and not nested for _, process, nested in found)
try:
    in_copies(refuse, range(9), "", Monitor())
except InputError as error:
    print(error, flush=True)
in_copies(kill_original, range(1), "", Monitor())
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")
def test_forks_give_results_in_order_pass_errors_on_and_end_with_their_original():
    """A fork that lived on would keep the pipes open, and this would time out."""
    done = subprocess.run([sys.executable, "-c", FORKING], capture_output=True, text=True, timeout=120)
    assert (done.stdout, done.returncode) == ("subject S1, a.csv: it is odd\n", -9), done.stderr
