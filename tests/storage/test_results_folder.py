import subprocess
import sys
from pathlib import Path

import pytest

from carotidmap.core.errors import InputError
from carotidmap.core.files import own_files
from carotidmap.core.manifest import Manifest
from carotidmap.storage.results_folder import locked, publishing

NO_INPUTS = Manifest("carotid", (), ())


def publish(folder, text, names):
    with publishing(NO_INPUTS, folder, fresh=True) as draft:
        for name in names:
            (draft / name).parent.mkdir(exist_ok=True)
            (draft / name).write_text(text)


def results(folder):
    return {name: (folder / name).read_text() for name in own_files(folder)}


@pytest.mark.parametrize("held", ["a.csv", "figures/b.pdf", "z.csv"])
def test_a_file_held_open_leaves_the_earlier_results_whole(tmp_path, monkeypatch, held):
    publish(tmp_path, "old", ["a.csv", "figures/b.pdf", "z.csv"])
    before, rename = results(tmp_path), Path.rename

    def as_on_windows(source, target):
        if tmp_path / held in (source, target):
            raise PermissionError(13, "in use")
        return rename(source, target)

    monkeypatch.setattr(Path, "rename", as_on_windows)
    with pytest.raises(InputError, match="close it") as refused:
        publish(tmp_path, "new", ["a.csv", "m.csv", "z.csv"])
    assert refused.value.problems[0].file == str(tmp_path / held)
    assert results(tmp_path) == before and not (tmp_path / "m.csv").exists()


def test_a_second_run_is_kept_out_until_the_first_ends_even_by_a_kill(tmp_path):
    holding = (
        "import sys, pathlib; from carotidmap.storage.results_folder import locked\n"
        "with locked(pathlib.Path(sys.argv[1])): print(flush=True); input()"
    )
    pipe = subprocess.PIPE
    with subprocess.Popen([sys.executable, "-c", holding, tmp_path], stdin=pipe, stdout=pipe) as first:
        first.stdout.readline()
        with pytest.raises(InputError, match="another run"):
            publish(tmp_path, "second", ["a.csv"])
        first.kill()
    with locked(tmp_path):
        publish(tmp_path, "third", ["a.csv"])
    assert results(tmp_path) == {"a.csv": "third"}
