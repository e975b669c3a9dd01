import threading

import pytest
from PySide6.QtCore import QObject

from carotidmap.core.errors import InputError
from carotidmap.gui.model.jobs import Runner
from tests.gui.driving import wait_until


@pytest.fixture
def runner(qapp):
    parent = QObject()
    made = Runner(parent)
    yield made
    made.close()


def endless(job):
    while True:
        job.progress("Waiting", 0, 1)


def test_work_is_done_in_a_worker_and_reported_on_the_interface_thread(runner):
    seen = []
    runner.start(
        "a", lambda job: threading.get_ident(), lambda worker: seen.extend([worker, threading.get_ident()])
    )
    wait_until(lambda: seen)
    assert seen[0] != seen[1] == threading.get_ident()


def test_a_replaced_job_is_never_heard_from_even_if_it_had_finished(runner):
    seen, finished = [], threading.Event()
    runner.start("a", lambda job: "old", seen.append)
    runner.start("b", lambda job: finished.set())
    finished.wait(5)
    runner.start("a", lambda job: "new", seen.append)
    wait_until(lambda: not runner.jobs)
    assert seen == ["new"]


def test_an_error_is_explained_and_the_next_job_runs(runner):
    def fail(job):
        raise InputError("it is empty", "007", "wall.stl")

    seen = []
    runner.failed.connect(lambda title, text: seen.append((title, text)))
    runner.start("a", fail, title="Reading")
    runner.start("b", lambda job: 1, seen.append)
    wait_until(lambda: not runner.jobs)
    assert seen == [("Reading", "subject 007, wall.stl: it is empty"), 1]


def test_closing_ends_a_paused_job(runner):
    runner.start("a", endless).pause()
    runner.close()
    assert not runner.jobs
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("carotidmap")]
