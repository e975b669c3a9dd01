import importlib.util
import sys
from pathlib import Path

import pytest


@pytest.fixture
def start(tmp_path, monkeypatch):
    """The start script, with an environment in a scratch folder and its commands recorded in `ran`."""
    spec = importlib.util.spec_from_file_location(
        "start", Path(__file__).parents[2] / "packaging" / "start.py"
    )
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    module.STAMP, module.PYTHON, module.ran = tmp_path / "stamp", Path(sys.executable), []
    monkeypatch.setattr(module.subprocess, "call", lambda command, **_: module.ran.append(command) or 0)
    return module


def test_it_installs_once_and_again_only_for_the_test_tools(start):
    assert [start.install(extra) for extra in ("", "", "[test]", "[test]", "")] == [
        True,
        False,
        True,
        False,
        False,
    ]
    assert [command[-1] for command in start.ran if "-e" in command] == [".", ".[test]"]


def test_a_failed_installation_is_not_remembered(start, monkeypatch):
    monkeypatch.setattr(start.subprocess, "call", lambda command, **_: int("-e" in command))
    with pytest.raises(SystemExit, match="installation failed"):
        start.install("")
    assert not start.STAMP.exists()


def test_every_check_runs_and_one_failure_fails_the_whole(start, monkeypatch):
    assert start.test() == 0
    monkeypatch.setattr(start.subprocess, "call", lambda c, **_: start.ran.append(c) or int("mypy" in c))
    assert start.test() == 1 and sorted(start.ran, key=str) == sorted(2 * [*start.CHECKS.values()], key=str)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux needs system packages")
@pytest.mark.parametrize("user", [0, 1000])
def test_system_packages_are_installed_by_root_and_named_to_others(start, monkeypatch, capsys, user):
    monkeypatch.setattr(start.shutil, "which", lambda name: name in ("apt-get", "xauth"))
    monkeypatch.setattr(start.os, "geteuid", lambda: user)
    assert start.system_packages(testing=True) == (user == 0) == bool(start.ran)
    assert "apt-get install -y --no-install-recommends xvfb" in capsys.readouterr().err
