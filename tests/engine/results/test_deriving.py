import math

import numpy as np
import pytest
from mixed_result import mixed_result
from round_trip import assert_survives_saving
from scipy import stats

import workbench as wb

W = np.array([1.0, -2.0, 0.5])


# Three points of three elements leave the shapes no way to tell one point from all.
@pytest.mark.parametrize("n", [3, 200])
def test_functions_of_one_point_and_of_arrays_give_the_same_answers(n):
    result = mixed_result(n)
    gain, (a, k, law) = result.points[:, :3], result.points[:, 3:6].T
    shares = gain / gain.sum(1, keepdims=True)
    cases = [
        (lambda a, c: a / c, a / 2.5),
        (lambda a: math.sqrt(abs(a)), np.sqrt(abs(a))),
        (lambda a, law: a if law == "power" else 0, a * (law == 1)),
        (lambda a, law: np.where(law == "power", a, 0), a * (law == 1)),
        (lambda k: sum(range(k)), k * (k - 1) / 2),
        (lambda gain: gain.sum(), gain.sum(1)),
        (lambda gain: gain.sum(axis=1), gain.sum(1)),
        (lambda gain: gain[0], gain[:, 0]),
        (lambda gain: gain[:, 0], gain[:, 0]),
        (lambda gain, w=W: gain @ w, gain @ W),
        (lambda gain: gain / gain.sum(), shares),
        (lambda gain: gain / gain.sum(1)[:, None], shares),
        (lambda gain: gain[::-1], gain[:, ::-1]),
        (lambda a, gain: a * gain.max(), a * gain.max(1)),
        (lambda a, k: a * np.max([a, k]), a * np.maximum(a, k)),
        (lambda a: np.outer(a, W), np.outer(a, W)),
        (lambda gain: np.multiply(gain, 2, out=gain), 2 * gain),
        (lambda a, /: a, a),
        (lambda **values: values["a"] + values["gain"][1], a + gain[:, 1]),
    ]
    derived = result.derive(**{f"f{i}": function for i, (function, _) in enumerate(cases)})
    for (name, found), (_, exact) in zip(derived.extras.items(), cases, strict=True):
        np.testing.assert_allclose(found, exact, err_msg=name)
    assert result.extras is None


def test_quantities_build_on_each_other_and_reach_the_summary(tmp_path):
    result = mixed_result(extras=np.full(8000, 2.0)).derive(
        total=lambda gain, extras: extras * gain.sum(),
        high=lambda total: total > 12,
        ends=lambda gain: gain[::2],
    )
    summary = result.summary()
    row = summary.table.loc["total"]
    assert abs(row["mean"] - 12) < 4 * row["mc error"]
    assert row["sd"] == pytest.approx(2 * np.sqrt(3), rel=0.05)
    assert summary.probabilities["high"].loc[True, "probability"] == pytest.approx(0.5, abs=0.04)
    assert summary.table.loc["ends[1]"].equals(summary.table.loc["gain[2]"])
    np.testing.assert_array_equal(result["ends[1]"], result["gain[2]"])
    np.testing.assert_array_equal(result.to_dataframe()["total"], result.to_xarray()["total"][0])
    np.testing.assert_array_equal(result.derive(total=lambda a: a)["total"], result["a"])
    assert_survives_saving(result, tmp_path)


def test_they_follow_their_points_with_no_call_to_the_likelihood():
    calls = []

    def log_likelihood(x):
        calls.append(1)
        return -2 * (x[0] ** 2 - 2) ** 2

    target = wb.Target(log_likelihood, {"a": stats.norm(0, 2)})
    runs = [wb.sample(target, ess=500, seed=seed) for seed in (0, 1)]
    runs.append(wb.EMGMA(wb.Mixture([[0.0]], 1.0), sweeps=0).run(target, seed=0))
    calls.clear()
    first, second, rough = (run.derive(cube=lambda a: a**3) for run in runs)
    others = first.mode(1), first.reweighted({"a": stats.uniform(0, 3)}), rough.corrected()
    for result in (*others, wb.combine([first, second])):
        np.testing.assert_allclose(result["cube"], result["a"] ** 3)
        assert "cube" in result.summary().table.index
    assert not calls


@pytest.mark.parametrize(
    ("functions", "error", "message"),
    [
        ({}, TypeError, "needs a named function"),
        ({"gain": lambda a: a}, ValueError, "is a parameter"),
        ({"f": lambda lw: lw == "power"}, TypeError, "takes 'lw'"),
        ({"f": 3}, TypeError, "must be a function"),
        ({"f": lambda a: math.sqrt(a)}, ValueError, "'f' raised ValueError at a=-"),
        ({"f": lambda a: a if a > 0 else None}, TypeError, "returned None"),
        ({"f": lambda k: np.ones(k)}, ValueError, "one shape"),
        ({"f": lambda a: a - a.mean()}, ValueError, "other points"),
        ({"f": lambda gain: gain[:, 0] / gain[:, 0].sum()}, ValueError, "other points"),
    ],
)
def test_mistakes_are_named(functions, error, message):
    with pytest.raises(error, match=message):
        mixed_result(100).derive(**functions)
