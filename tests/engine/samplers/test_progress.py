import contextlib
import io
import logging
import re
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from small_runs import PRIOR, automatic, bowl, emgma

import workbench as wb
from workbench.engine.samplers import progress


def test_the_bar_shows_stage_evaluations_ess_and_time_left(capsys, monkeypatch):
    monkeypatch.setattr(progress, "_REDRAW_SECONDS", 0.0)
    wb.sample(bowl, PRIOR, vectorized=True, seed=0, progress=True)
    shown = capsys.readouterr()
    assert not shown.out
    assert re.search(r"drawing: [\d,]+ evaluations, ESS [\d,]+ \[.*about [\d:]+ left", shown.err)


def test_by_default_the_bar_needs_a_screen(capsys, monkeypatch):
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0.0)
    target = wb.Target(bowl, PRIOR)
    emgma(target, seed=0)
    assert not capsys.readouterr().err
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    emgma(target, seed=0, progress=False)
    assert not capsys.readouterr().err
    emgma(target, seed=0)
    assert "evaluations" in capsys.readouterr().err


class Screen(io.StringIO):
    def __init__(self):
        super().__init__()
        self.has_a_bar = threading.Event()

    def isatty(self):
        return True

    def write(self, text):
        if "evaluations" in text:
            self.has_a_bar.set()
        return super().write(text)


@pytest.mark.parametrize("where", ["serial", "threads", "resumed"])
def test_the_bar_appears_during_the_first_call(where, monkeypatch, tmp_path):
    screen, seen = Screen(), []

    def slow(x):
        if not seen:
            with contextlib.redirect_stderr(io.StringIO()):
                seen.append(screen.has_a_bar.wait(60))
        return bowl(x)

    checkpoint = tmp_path / "run"
    if where == "resumed":
        emgma(wb.Target(bowl, PRIOR), seed=0, checkpoint=checkpoint, max_evaluations=300)
    monkeypatch.setattr(sys, "stderr", screen)
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0.2)
    with ThreadPoolExecutor(1) as thread:
        executor = thread if where == "threads" else None
        emgma(wb.Target(slow, PRIOR), seed=0, executor=executor, checkpoint=checkpoint)
    assert seen == [True]


def test_a_short_run_shows_no_bar_and_leaves_no_thread(monkeypatch):
    monkeypatch.setattr(sys, "stderr", screen := Screen())
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 1e4)
    emgma(wb.Target(bowl, PRIOR), seed=0)
    for thread in threading.enumerate():
        if thread.name == "workbench progress":
            thread.join(60)
            assert not thread.is_alive()
    assert not screen.getvalue()


def test_stages_are_logged(caplog):
    with caplog.at_level(logging.INFO, "workbench"):
        automatic(wb.Target(bowl, PRIOR), seed=0)
    assert re.search(r"fitting, after \d+ evaluations", caplog.text)


@pytest.fixture
def outputs(monkeypatch):
    """What a notebook would save: the latest content of each output."""
    from IPython.display import DisplayHandle

    from workbench.engine.samplers.notebook_bar import NotebookBar

    saved = {}

    def store(handle, content, **options):
        saved[handle.display_id] = content

    monkeypatch.setattr(progress, "_on_screen", lambda: True)
    monkeypatch.setattr(progress, "_bar_class", lambda: NotebookBar)
    monkeypatch.setattr(DisplayHandle, "display", store)
    monkeypatch.setattr(DisplayHandle, "update", store)
    return saved


def test_every_kind_of_bar_leaves_an_empty_output_in_a_notebook(outputs):
    emgma(wb.Target(bowl, PRIOR), seed=0, progress=True)
    list(progress.counted(range(3), "finished", True))
    with pytest.raises(KeyboardInterrupt), progress.run_counter(3, True) as bar:
        assert list(outputs.values())[-1] is bar.container
        raise KeyboardInterrupt
    assert list(outputs.values()) == [{"text/plain": ""}] * 3


def test_a_quick_loop_adds_no_output_to_a_notebook(outputs, monkeypatch):
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 1e4)
    for wanted in (None, False):
        with progress.run_counter(3, wanted) as bar:
            bar.update()
    assert not outputs
