import errno
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from manual_clock import ManualClock
from scipy import stats
from small_runs import (
    PRIOR,
    Counted,
    assert_same,
    automatic,
    both_samplers,
    bowl,
    emgma,
    interrupt,
    most_checks,
    unreliable_is_fine,
)

import workbench as wb
from workbench.engine.calling.calls import Values
from workbench.engine.target import records
from workbench.engine.target.journal import Journal
from workbench.errors import CheckpointError
from workbench.problems.challenges import CHALLENGES

pytestmark = unreliable_is_fine
CHECKS = most_checks(300)


def plain(function=bowl):
    return wb.Target(function, PRIOR)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.checkpoint"


@pytest.fixture
def begun(path):
    emgma(plain(), seed=0, checkpoint=path, max_evaluations=300)
    return path


@both_samplers
@pytest.mark.parametrize("at", [1, 100, 259, 700])
def test_a_resumed_run_equals_the_unbroken_one_and_pays_once(run, path, at):
    first = run(plain(Counted(at=at, act=interrupt)), seed=0, checkpoint=path)
    assert f"checkpoint={str(path)!r}" in first.warnings[0]
    function = Counted()
    resumed = run(plain(function), seed=0, checkpoint=path)
    assert_same(resumed, run(plain(), seed=0))
    assert 0 <= function.count - (resumed.n_evaluations - (at - 1)) <= most_checks(at)


def test_the_stored_seed_a_higher_ess_and_more_workers(path):
    first = wb.sample(plain(), ess=300, seed=np.random.default_rng(0), checkpoint=path)
    function = Counted()
    with ThreadPoolExecutor(3) as threads:
        longer = wb.sample(plain(function), ess=1500, checkpoint=path, executor=threads)
    assert_same(longer, wb.sample(plain(), ess=1500, seed=first.settings["seed"]))
    assert function.count <= longer.n_evaluations - 0.9 * first.n_evaluations


def test_a_higher_ess_after_a_last_search_pays_for_no_point_twice(path):
    challenge, seen = CHALLENGES["parabolas_6"](), []

    def recorded(x):
        seen.extend(row.tobytes() for row in x)
        return challenge.log_likelihood(x)

    def run(function, **options):
        return wb.sample(function, challenge.prior, vectorized=True, seed=0, **options)

    run(recorded, ess=1000, checkpoint=path)
    paid = set(seen)
    seen.clear()
    run(recorded, ess=6000, checkpoint=path, max_evaluations=len(paid))
    longer = run(recorded, ess=6000, checkpoint=path)
    assert len(paid.intersection(seen)) <= 2 * most_checks(len(paid))
    assert_same(longer, run(challenge.log_likelihood, ess=6000))


def test_values_that_arrive_after_a_failed_point_are_kept(path):
    seen = []

    def slow_failure(x):
        seen.append(x)
        if x[0] == unlucky[0]:
            while len(seen) < 100:
                time.sleep(0.01)
            raise OSError
        return bowl(x)

    order = []
    unbroken = emgma(plain(lambda x: order.append(x) or bowl(x)), seed=0)
    unlucky = order[0]
    with ThreadPoolExecutor(2) as threads, pytest.raises(wb.EvaluationError):
        emgma(plain(slow_failure), seed=0, checkpoint=path, executor=threads)
    function = Counted()
    assert_same(emgma(plain(function), checkpoint=path), unbroken)
    assert function.count <= unbroken.n_evaluations - (len(seen) - 1) + CHECKS


@pytest.mark.filterwarnings("ignore:The function r")
@pytest.mark.parametrize("vectorized", [False, True])
@pytest.mark.parametrize("at", [400, 750, 2000])
def test_extras_and_tolerated_failures_are_replayed(path, vectorized, at):
    def function(x):
        if (x[..., 0] > 2).any():
            raise ArithmeticError
        return np.where(x[..., 1] > 2, np.nan, bowl(x)), {"twice": 2 * x}

    def run(function, **options):
        target = wb.Target(function, PRIOR, vectorized=vectorized, on_error="zero")
        return emgma(target, seed=0, **options)

    run(Counted(function, at, interrupt), checkpoint=path)
    resumed = run(function, checkpoint=path)
    assert_same(resumed, run(function))
    np.testing.assert_array_equal(resumed["twice"], 2 * resumed.draws)


def test_every_plain_kind_of_extra_survives():
    extra = (None, True, 3, -np.inf, "é", 1j, b"\n", {1: np.float32([[1, 2]]), "k": np.array("s")})
    extras = np.fromiter([extra], object)
    line = records.to_line(
        records.to_record(records.Entry(5, np.ones((1, 2)), Values(np.ones(1), extras)))
    )
    assert repr(records.from_record(records.from_line(line), 2).values.extras[0]) == repr(extra)


def test_values_are_kept_beside_extras_that_need_pickle(path):
    function = Counted(lambda x: (bowl(x), {"odd": range(3), "twice": 2 * x}))
    with pytest.warns(wb.WorkbenchWarning, match="extras of type range"):
        first = emgma(plain(function), seed=0, checkpoint=path)
    resumed = emgma(plain(function), checkpoint=path)
    assert function.count - first.n_evaluations <= most_checks(first.n_evaluations)
    np.testing.assert_array_equal(resumed["twice"], 2 * first.draws)
    assert "extras of type range, so they are missing" in resumed.warnings[-1]


def test_replay_does_not_use_up_max_seconds(begun, monkeypatch):
    clock = ManualClock(monkeypatch)
    steps = wb.EMGMA(wb.Mixture([[0, 0]], 1.5), sweeps=3, draws_per_sweep=300).steps(
        plain(), checkpoint=begun, max_seconds=500
    )
    next(steps)
    clock.advance(600)
    assert max(step.n_evaluations for step in steps) > 300


def test_a_file_cut_anywhere_is_mended(begun):
    whole, unbroken = begun.read_bytes(), emgma(plain(), seed=0)
    header_end = whole.index(b"\n", 40)
    for size in (0, 9, 27, 60, header_end, header_end + 5, len(whole) - 20, len(whole) - 1):
        begun.write_bytes(whole[:size])
        assert_same(emgma(plain(), seed=0, checkpoint=begun), unbroken)
        lines = begun.read_bytes().splitlines()[1:]
        assert all(map(records.from_line, lines))
        assert sum(b'"memo"' not in line for line in lines) == 1 + unbroken.n_evaluations


def test_a_damaged_line_costs_one_evaluation(begun):
    lines = begun.read_bytes().split(b"\n")
    lines[50] = lines[50].replace(b'"at":48', b'"at":49')
    begun.write_bytes(b"\r\n".join(lines))
    function = Counted()
    with pytest.warns(wb.WorkbenchWarning, match="damaged"):
        resumed = emgma(plain(function), checkpoint=begun)
    assert_same(resumed, emgma(plain(), seed=0))
    assert function.count <= resumed.n_evaluations - 299 + CHECKS


def test_other_points_are_announced_and_never_misread(begun):
    sampler = wb.EMGMA(wb.Mixture([[1, 0]], 1.0), sweeps=2, draws_per_sweep=300)
    with pytest.warns(wb.WorkbenchWarning, match="other points"):
        assert_same(sampler.run(plain(), checkpoint=begun), sampler.run(plain(), seed=0))
    function = Counted()
    with pytest.warns(wb.WorkbenchWarning, match="other points"):
        back = emgma(plain(function), checkpoint=begun)
    assert_same(back, emgma(plain(), seed=0))
    assert function.count <= back.n_evaluations - 300 + CHECKS


@pytest.mark.parametrize(
    ("target", "seed", "reason"),
    [
        (wb.Target(bowl, PRIOR | {"b": stats.norm(0, 2.001)}), 0, "another prior.* for b"),
        (wb.Target(bowl, PRIOR | {"c": 1.0}), 0, "another prior.* a, b, not a, b, c"),
        (wb.Target(bowl, PRIOR, periodic=["a"]), 0, "another prior.* for a"),
        (plain(lambda x: bowl(x - 1e-4)), 0, "other data"),
        (plain(lambda x: -np.inf), 0, "other data"),
        (wb.Target(lambda x: 1 / 0, PRIOR, on_error="zero"), 0, "another function"),
        (plain(), 1, "seed=0, not seed=1"),
    ],
)
def test_another_run_is_refused_and_the_file_untouched(begun, target, seed, reason):
    before = begun.read_bytes() + b"torn"
    begun.write_bytes(before)
    with pytest.raises(CheckpointError, match=reason):
        automatic(target, seed=seed, checkpoint=begun)
    assert begun.read_bytes() == before
    assert emgma(plain(), checkpoint=begun).finished


@both_samplers
def test_a_noisy_function_resumes_unless_it_has_changed(run, path):
    rng = np.random.default_rng(0)
    noisy = plain(lambda x: bowl(x) + rng.normal())
    first = run(noisy, seed=0, checkpoint=path, max_evaluations=700)
    assert_same(run(noisy, checkpoint=path, max_evaluations=700), first)
    with pytest.raises(CheckpointError, match="other data"):
        run(plain(lambda x: bowl(x) + 100 + rng.normal()), checkpoint=path)


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"a,b\n1,2\n", "not a checkpoint"),
        (b"\x80\x04\x00" * 99, "not a checkpoint"),
        (b"\n", "not a checkpoint"),
        (b"gma-workbench checkpoint 2\n", "format 2"),
        (b"gma-workbench checkpoint 1\nnonsense\n", "damaged"),
    ],
)
def test_a_foreign_file_is_left_alone(path, content, reason):
    path.write_bytes(content)
    with pytest.raises(CheckpointError, match=reason):
        emgma(plain(), checkpoint=path)
    assert path.read_bytes() == content


@pytest.mark.parametrize(("name", "reason"), [(".", "regular file"), ("no/run", "folder")])
def test_an_unusable_path_is_refused_before_any_evaluation(tmp_path, name, reason):
    target = plain()
    with pytest.raises(CheckpointError, match=reason):
        automatic(target, checkpoint=tmp_path / name)
    assert target.n_evaluations == 0


def test_a_full_disk_warns_once_and_the_run_goes_on(path, monkeypatch):
    write = Journal._write

    def filling(journal, data):
        if path.stat().st_size > 5000:
            write(journal, data[:10])
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        write(journal, data)

    with monkeypatch.context() as patch, pytest.warns(wb.WorkbenchWarning, match="space") as caught:
        patch.setattr(Journal, "_write", filling)
        result = emgma(plain(), seed=0, checkpoint=path)
    assert len(caught) == 1
    assert result.warnings[-1] == str(caught[0].message)
    np.testing.assert_array_equal(result.draws, emgma(plain(), checkpoint=path).draws)


def test_a_deleted_checkpoint_shows_in_the_result(path):
    def deleting(x):
        path.unlink(missing_ok=True)
        return bowl(x)

    with pytest.warns(wb.WorkbenchWarning, match="deleted"):
        result = emgma(plain(deleting), seed=0, checkpoint=path, max_evaluations=700)
    assert "deleted" in result.warnings[-1] and not result.details["resumable"]


def test_only_a_call_that_made_progress_and_can_make_more_is_resumable(path, monkeypatch):
    def resumable(function=bowl, **options):
        return automatic(plain(function), seed=0, **options).details.get("resumable")

    clock = ManualClock(monkeypatch)
    slow = lambda x: clock.advance(5) or bowl(x)  # noqa: E731
    assert resumable(slow, max_seconds=300) == 0
    assert resumable(slow, max_seconds=300, checkpoint=path) == 1
    assert resumable(max_evaluations=500, checkpoint=path) == 0
    checks = Counted()
    assert resumable(checks, max_evaluations=500, checkpoint=path) == 0
    assert resumable(Counted(at=checks.count + 1, act=interrupt), checkpoint=path) == 0
    assert resumable(Counted(at=100, act=interrupt), checkpoint=path) == 1
    assert resumable(checkpoint=path) is None


def test_a_live_run_holds_its_file_until_it_is_closed(path):
    steps = wb.Automatic().steps(plain(), seed=0, checkpoint=path)
    next(steps)
    with pytest.raises(CheckpointError, match="in use"):
        automatic(plain(), checkpoint=path)
    steps.close()
    assert automatic(plain(), seed=0, checkpoint=path).finished


HOLDER = """
import os, pathlib, sys
from workbench.engine.target.journal import Journal
journal = Journal(pathlib.Path(sys.argv[1]))
if os.fork() == 0:
    print("forked", flush=True)
sys.stdin.read()
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_the_lock_ends_with_a_killed_run_whose_forked_worker_lives_on(path):
    command = [sys.executable, "-c", HOLDER, str(path)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline() == b"forked\n"
        with pytest.raises(CheckpointError, match="in use"):
            Journal(path)
        holder.kill()
        holder.wait()
        Journal(path).close()


def test_a_file_system_without_locks_gives_a_warning(path, monkeypatch):
    def unsupported(descriptor, operation):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", unsupported)
    with pytest.warns(wb.WorkbenchWarning, match="cannot lock"):
        assert emgma(plain(), seed=0, checkpoint=path).finished


KILLED_RUN = """
import sys, time, workbench as wb
from small_runs import PRIOR, bowl
function = lambda x: time.sleep(0.001) or (bowl(x), x.sum())
wb.sample(function, PRIOR, ess=2000, seed=0, checkpoint=sys.argv[1], workers=int(sys.argv[2]))
"""


@pytest.mark.slow
def test_runs_killed_at_random_moments_resume_exactly(tmp_path, root):
    def run(function, **options):
        return wb.sample(function, PRIOR, ess=2000, seed=0, **options)

    function = Counted(lambda x: (bowl(x), x.sum()))
    unbroken = run(function, checkpoint=tmp_path / "whole")
    rng, environment = np.random.default_rng(0), os.environ | {"PYTHONPATH": str(root / "tests")}
    for trial, share in enumerate(rng.uniform(0, 0.8, 20)):
        path = tmp_path / str(trial)
        path.touch()
        workers = 2 if trial % 4 == 0 else 1
        size = share * (tmp_path / "whole").stat().st_size / workers
        command = [sys.executable, "-c", KILLED_RUN, str(path), str(workers)]
        with subprocess.Popen(command, env=environment) as process:
            while path.stat().st_size <= size:
                assert process.poll() is None
                time.sleep(rng.uniform(0, 0.02))
            process.kill()
        assert process.returncode != 0
        function.count = 0
        resumed = run(function, checkpoint=path)
        assert_same(resumed, unbroken)
        np.testing.assert_array_equal(resumed.extras, unbroken.extras)
        assert function.count < (1 - share / 2) * unbroken.n_evaluations + 100
