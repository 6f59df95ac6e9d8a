import logging
import re
import sys

from small_runs import PRIOR, automatic, bowl, emgma

import workbench as wb
from workbench.samplers import progress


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


def test_stages_are_logged(caplog):
    with caplog.at_level(logging.INFO, "workbench"):
        automatic(wb.Target(bowl, PRIOR), seed=0)
    assert re.search(r"fitting, after \d+ evaluations", caplog.text)
