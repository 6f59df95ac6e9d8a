from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

import workbench as wb
from workbench.metrics import Reference

BOX = [(-6, 6)]
START = wb.Mixture.grid(BOX, 10)
SAMPLER = wb.WGMA(START, iterations=5)


class Normal:
    """Counts its calls, and presses Ctrl-C at one of them."""

    def __init__(self, interrupt_at=None):
        self.calls, self.interrupt_at = 0, interrupt_at
        self.target = wb.Target(self, bounds=[(-20, 20)], vectorized=True)

    def __call__(self, x):
        self.calls += 1
        if self.calls == self.interrupt_at:
            raise KeyboardInterrupt
        return -0.5 * x[:, 0] ** 2


@pytest.fixture
def target():
    return Normal().target


def test_each_row_is_the_run_that_it_names(target):
    table = wb.sweep(
        SAMPLER,
        target,
        draws_per_component=np.array([5, 8]),
        update=("mirror", "clip"),
        resampling="multinomial",
        seeds=[3, 1],
        score=lambda result: result.draws.mean(),
    )
    assert list(table.seed) == [3, 1] * 4
    assert list(table.n_evaluations) == [50] * 4 + [80] * 4
    assert table.error.isna().all()
    assert "compile_seconds" not in table
    for row in table.itertuples():
        names = ("draws_per_component", "update", "resampling")
        sampler = SAMPLER.replace(**{name: getattr(row, name) for name in names})
        result = sampler.run(target, seed=row.seed)
        assert (row.score, row.log_evidence) == (result.draws.mean(), result.log_evidence)
        assert (row.ess, row.reliable) == (result.ess, result.reliable)


@pytest.mark.parametrize(
    ("given", "seeds"),
    [({}, [0]), ({"seeds": 3}, [0, 1, 2]), ({"seed": 3}, [3]), ({"seed": range(4, 6)}, [4, 5])],
)
def test_the_forms_of_seeds(target, given, seeds):
    assert list(wb.sweep(SAMPLER, target, **given).seed) == seeds


def test_values_that_print_badly_get_distinct_labels(target):
    starts = {"coarse": wb.Mixture.grid(BOX, 4), "fine": START}
    table = wb.sweep(wb.WGMA, target, start=starts, step_size=[lambda k: 1, lambda k: 1 / k])
    assert list(table.start) == ["coarse", "coarse", "fine", "fine"]
    assert list(table.n_evaluations) == [80, 80, 200, 200]
    assert table.step_size.nunique() == 2


def test_a_factory_gets_the_settings_and_the_seed(target):
    def placed(n, seed):
        return wb.WGMA(wb.Mixture.random(BOX, n, seed=seed), iterations=2)

    table = wb.sweep(placed, target, n=[6, 9], seeds=2, keep_results=True)
    for row in table.itertuples():
        assert np.array_equal(row.result.mixture.means, placed(row.n, row.seed).start.means)


@pytest.mark.parametrize("sampler", [wb.sample, wb.Automatic(), wb.Automatic])
def test_the_automatic_sampler_keeps_both_kinds_of_ess(target, sampler):
    table = wb.sweep(sampler, target, ess=300)
    assert table.ess[0] == 300 < table.result_ess[0]


def test_a_setting_may_be_called_sampler(target):
    table = wb.sweep(wb.MultiStage, target, sampler=SAMPLER.replace(audit=False), stages=[1, 2])
    assert list(table.n_evaluations) == [200, 400]


def test_run_options_are_swept(target):
    sampler = wb.EMGMA(START, sweeps=3, draws_per_sweep=100)
    table = wb.sweep(sampler, target, max_evaluations=[200, None])
    assert (list(table.n_evaluations), list(table.finished)) == ([200, 400], [False, True])


def test_compile_seconds_and_a_references_scores_become_columns(target):
    result = replace(SAMPLER.run(target, seed=0), details={"compile_seconds": 1.5})
    reference = Reference(np.random.default_rng(0).normal(size=500))
    table = wb.sweep(lambda: SimpleNamespace(run=lambda *_, **__: result), target, score=reference)
    assert table.compile_seconds[0] == 1.5
    assert table.loc[0, list(reference.metrics)].to_dict() == reference.score(result)


def test_a_score_whose_name_is_taken_is_kept_under_another_with_a_warning(target):
    with pytest.warns(wb.WorkbenchWarning, match="'error'.*'score_error'") as caught:
        table = wb.sweep(SAMPLER, target, score=lambda result: {"error": 0.5, "ess": result.ess})
    assert (table.score_error[0], table.error[0]) == (0.5, None)
    assert len(caught) == 1  # the column `ess` holds what that score would


def test_a_failed_run_loses_no_other(target):
    with pytest.warns(wb.WorkbenchWarning, match="1 of 3 rows failed.*draws_per_component=0"):
        table = wb.sweep(SAMPLER, target, draws_per_component=[5, 0, 8])
    assert list(table.error.notna()) == [False, True, False]
    assert list(table.n_evaluations.dropna()) == [50, 80]
    assert not table.reliable[1]


@pytest.mark.parametrize("score", [lambda result: 1 / 0, lambda result: result.draws])
def test_a_failed_score_keeps_its_run(target, score):
    with pytest.warns(wb.WorkbenchWarning, match="in score"):
        table = wb.sweep(SAMPLER, target, score=score, keep_results=True)
    assert table.result[0].n_evaluations == table.n_evaluations[0] == 200


def test_ctrl_c_in_a_run_ends_the_sweep_with_the_rows_so_far():
    sampler, counted = wb.EMGMA(START, sweeps=3, draws_per_sweep=100), Normal()
    wb.sweep(sampler, counted.target, seeds=2)
    with pytest.warns(wb.WorkbenchWarning, match="Interrupted after 1 of 5"):
        table = wb.sweep(sampler, Normal(counted.calls - 1).target, seeds=5)
    assert list(table.finished) == [True, False]
    assert list(table.error) == [None, "it was interrupted"]


def test_ctrl_c_before_any_row_gives_an_empty_table(target):
    def impatient():
        raise KeyboardInterrupt

    with pytest.warns(wb.WorkbenchWarning, match="Interrupted after 0 of 2"):
        assert wb.sweep(impatient, target, seeds=2, keep_results=True).empty


@pytest.mark.parametrize(
    ("sampler", "options", "message"),
    [
        (SAMPLER, {"step_sise": [1]}, "Did you mean 'step_size'"),
        (wb.WGMA, {"start": START, "iteration": 3}, "Did you mean 'iterations'"),
        (lambda n: SAMPLER, {"n": 1, "max_evaluation": 9}, "Did you mean 'max_evaluations'"),
        (wb.WGMA, {}, "missing a required argument: 'start'"),
        (SAMPLER, {"iterations": []}, "iterations has no values"),
        (SAMPLER, {"seeds": 0}, "seeds must be"),
        (SAMPLER, {"seeds": [1, 1]}, "none twice"),
        (SAMPLER, {"seeds": 2, "seed": 1}, "not both"),
        (SAMPLER, {"score": np.zeros(3)}, "metrics.Reference"),
        (SAMPLER, {"seeds": 2, "checkpoint": "run.journal"}, "belongs to one run"),
        ("WGMA", {}, "Give a sampler"),
    ],
)
def test_mistakes_are_refused_before_anything_runs(sampler, options, message):
    normal = Normal()
    with pytest.raises((TypeError, ValueError), match=message):
        wb.sweep(sampler, normal.target, **options)
    assert normal.calls == 0


def test_a_bare_function_is_no_target():
    with pytest.raises(TypeError, match=r"wb\.Target"):
        wb.sweep(SAMPLER, lambda x: 0.0)


def test_progress_stays_out_of_logs_unless_asked_for(target, capsys):
    wb.sweep(SAMPLER, target, seeds=2)
    assert capsys.readouterr() == ("", "")
    wb.sweep(SAMPLER, target, seeds=2, progress=True)
    assert "seed=1" in capsys.readouterr().err
