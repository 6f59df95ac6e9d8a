import fcntl
import os
import pickle
import shutil
import subprocess
import sys
import time
from contextlib import closing

import numpy as np
import pytest
from scipy import stats
from servers import PATIENCE_SECONDS
from small_runs import PRIOR, Counted, automatic, both_samplers, bowl, unreliable_is_fine

import workbench as wb
from workbench.cli import main
from workbench.engine.samplers import reports
from workbench.viewer import (
    PosteriorExplorer,
    posterior_so_far,
    select,
    selected_probability,
)
from workbench.viewer.job import FollowedJob
from workbench.viewer.sample import ViewedSample

JOB = """
import sys, time
import workbench as wb
from scipy import stats

def slow(x):
    time.sleep(0.0005)
    return -0.5 * ((x - 0.5) ** 2).sum()

prior = {"a": stats.uniform(-5, 10), "b": stats.norm(0, 2)}
wb.sample(slow, prior, ess=1_000_000, seed=0, checkpoint=sys.argv[1])
"""


@pytest.fixture
def path(tmp_path):
    return tmp_path / "fit.checkpoint"


@pytest.fixture
def eager(monkeypatch):
    """A run reports at every chance."""
    for name in ("_SHORTEST_PAUSE", "_SHARE_OF_THE_RUN", "_PAUSE_PER_COST"):
        monkeypatch.setattr(reports, name, 0)


def test_a_follower_sees_each_step_and_the_right_answer(path, eager, monkeypatch):
    target, seen = wb.Target(bowl, PRIOR), []
    with closing(wb.Automatic(ess=2000).steps(target, seed=0, checkpoint=path)) as steps:
        next(steps)
        monkeypatch.setattr(fcntl, "flock", None)  # any use of a lock would now fail
        job = FollowedJob("fit", path)
        for step in steps:
            before = path.read_bytes()
            seen.append(standing := job.poll())
            assert path.read_bytes() == before
            assert (standing.state, standing.stage) == ("running", step.stage)
            assert standing.evaluations == step.n_evaluations
            assert standing.sample is None or not standing.sample.result.reliable
            if step.record.get("evaluations_left"):
                assert standing.seconds_left > 0
    assert len({each.sample for each in seen}) > 3
    last, exact = job.poll(), np.log(2 * np.pi / 10) + stats.norm.logpdf(0.5, 0, 5**0.5)
    assert last.state == "finished" and last.ess >= 2000
    assert abs(last.log_evidence - exact) < 4 * last.log_evidence_error
    result = posterior_so_far(path)
    probability, error = selected_probability(select(result, {"a": (0.5, None)}))
    assert result.reliable and abs(probability - 0.5) < 4 * error
    assert error == pytest.approx(0.5 * np.sqrt(1 / 1000 + 1 / last.ess), rel=0.1)
    explorer = PosteriorExplorer([job]).wait()
    explorer.close()
    assert "✓" in explorer.view.verdict.html and "posterior_so_far(" in explorer.code


@unreliable_is_fine
@both_samplers
def test_reports_change_neither_a_run_nor_its_resumption(run, path, eager):
    plain = run(wb.Target(bowl, PRIOR), seed=0)
    run(wb.Target(bowl, PRIOR), seed=0, checkpoint=path, max_evaluations=plain.n_evaluations // 2)
    job = FollowedJob("fit", path)
    assert job.poll().state == "stopped" and not posterior_so_far(path).reliable
    resumed = run(wb.Target(bowl, PRIOR), checkpoint=path)
    assert np.array_equal(resumed.draws, plain.draws)
    assert (resumed.n_evaluations, resumed.log_evidence) == (
        plain.n_evaluations,
        plain.log_evidence,
    )
    assert (job.poll().state, job.poll().evaluations) == ("finished", plain.n_evaluations)
    before = path.read_bytes()
    run(wb.Target(bowl, PRIOR), checkpoint=path)
    assert path.read_bytes() == before
    path.write_bytes(before.rstrip())
    assert job.poll().state == "finished"


def test_a_failed_job_gives_its_error_and_a_replaced_or_deleted_file_is_noticed(path):
    with pytest.raises(wb.EvaluationError):
        automatic(wb.Target(Counted(at=200, act=lambda: 1 / 0), PRIOR), seed=0, checkpoint=path)
    job = FollowedJob("fit", path)
    assert job.poll().state == "failed" and "ZeroDivisionError" in job.poll().remarks[0]
    path.unlink()
    assert job.poll().state == "lost"
    result = automatic(wb.Target(bowl, PRIOR), seed=1, checkpoint=path)
    assert (job.poll().state, job.poll().evaluations) == ("finished", result.n_evaluations)


def test_a_job_in_another_process_is_running_until_it_is_killed(path):
    with subprocess.Popen([sys.executable, "-c", JOB, str(path)]) as process:
        try:
            deadline = time.monotonic() + PATIENCE_SECONDS
            while not (path.exists() and (job := FollowedJob("fit", path)).poll().sample):
                assert process.poll() is None and time.monotonic() < deadline
                time.sleep(0.2)
            assert job.poll().state == "running"
        finally:
            process.kill()
        if sys.platform == "linux":  # dead, though its parent has yet to wait for it
            os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
            assert job.poll().state == "killed"
    standing = job.poll()
    assert standing.state == "killed" and standing.seconds_left is None
    assert not standing.sample.result.reliable


def test_a_jobs_first_draws_leave_the_settings_with_the_result_on_show(path, gaussian):
    path.write_bytes(b"gma-workbench checkpoint 1\n")
    sources = [FollowedJob("job", path), ViewedSample("saved", gaussian)]
    explorer = PosteriorExplorer(sources, priors={"a": {"width": 1}}).wait()
    explorer.close()
    path.unlink()
    automatic(wb.Target(bowl, PRIOR), seed=0, checkpoint=path)
    explorer._show_jobs([sources[0].poll()])
    assert len(explorer.wait().scene.samples) == 2
    assert "Verdict on saved" in explorer.view.verdict.html


def test_a_released_checkpoint_shows_its_calls_and_a_torn_line_waits(root, path):
    whole = (root / "tests" / "fixtures" / "v1_automatic.checkpoint").read_bytes()
    path.write_bytes(whole[: len(whole) // 2])
    job = FollowedJob("fit", path)
    half = job.poll().evaluations
    path.write_bytes(whole)
    standing = job.poll()
    assert 0 < half < standing.evaluations == FollowedJob("fit", path).poll().evaluations
    assert standing.state == "unknown" and "Damaged" not in str(standing.remarks)
    with pytest.raises(wb.CheckpointError, match="holds no posterior yet"):
        posterior_so_far(path)


def test_each_file_that_cannot_be_shown_is_explained(root, tmp_path, capsys):
    saved = (root / "tests" / "fixtures" / "v2_automatic.npz").read_bytes()
    files = {
        "truncated or damaged": saved[:5000],
        "not a saved result": pickle.dumps({"a": 1}),
        "not an .npz archive": b"a,b\n1,2\n",
        "is empty": b"",
        "has format 7": b"gma-workbench checkpoint 7\n",
        "damaged in its second line": b"gma-workbench checkpoint 1\n00000000 {}\n",
    }
    paths = [tmp_path / f"file{index}" for index in range(len(files))]
    for each, content in zip(paths, files.values(), strict=True):
        each.write_bytes(content)
    sound = shutil.copy(root / "tests" / "fixtures" / "v2_automatic.npz", tmp_path)
    paths += [tmp_path, tmp_path / "absent"]
    assert main(["view", sound, *map(str, paths), "--no-browser"]) == 1
    lines = capsys.readouterr().err.splitlines()
    for line, each, words in zip(lines, paths, [*files, "a folder", "No such file"], strict=True):
        assert str(each) in line and words in line
