import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from small_runs import PRIOR, assert_same, automatic, bowl, unreliable_is_fine

import workbench as wb
from workbench.engine.calling import compilation
from workbench.engine.target.evaluator import Evaluator
from workbench.engine.target.shapes import MOST_SHAPES, Shapes

jax = pytest.importorskip("jax")
pytestmark = unreliable_is_fine

BATCHES = [259, 3, 37, 1, 1500, 22, 90, 7, 611, 18, 5001, 45, 130, 5]


class Recorded:
    """A function in single precision, which notes the rows of each call."""

    def __init__(self, convert=np.asarray):
        self.convert, self.sizes = convert, []

    def __call__(self, x):
        self.sizes.append(len(x))
        return self.convert(bowl(x).astype(np.float32))


def behind_numpy():
    negative = jax.jit(lambda values: -values)
    return lambda values: -np.asarray(negative(values))


def evaluate_batches(function, max_batch=None, on_error="raise", **options):
    target = wb.Target(function, PRIOR, vectorized=True, max_batch=max_batch, on_error=on_error)
    points = np.random.default_rng(0).normal(size=(sum(BATCHES), 2))
    with Evaluator(target, **options) as evaluator:
        values = [evaluator.evaluate(batch) for batch in np.split(points, np.cumsum(BATCHES)[:-1])]
    return points, np.concatenate([each.log_likelihood for each in values])


def test_a_run_compiles_few_shapes_and_has_the_same_result():
    plain, compiled = Recorded(), Recorded(behind_numpy())
    expected, result = (
        automatic(wb.Target(function, PRIOR, vectorized=True), seed=0)
        for function in (plain, compiled)
    )
    assert_same(result, expected)
    assert len(set(compiled.sizes)) <= MOST_SHAPES < len(set(plain.sizes))
    assert sum(compiled.sizes) == result.n_evaluations


def test_a_second_run_is_cut_as_the_first_though_it_compiles_nothing():
    function = Recorded(behind_numpy())
    evaluate_batches(function)
    first, function.sizes = function.sizes, []
    evaluate_batches(function)
    assert function.sizes == first


@pytest.mark.parametrize("max_batch", [None, 24, 100, 30_000])
@pytest.mark.parametrize("workers", [0, 3])
@pytest.mark.parametrize("budget", [None, 2001])
def test_few_shapes_with_any_options(max_batch, workers, budget):
    function = Recorded(jax.device_put)
    with ThreadPoolExecutor(3) as threads:
        options = {"executor": threads if workers else None, "max_evaluations": budget}
        points, values = evaluate_batches(function, max_batch, **options)
    assert len(set(function.sizes)) <= MOST_SHAPES
    assert max(function.sizes) <= (max_batch or np.inf)
    assert sum(function.sizes) == len(values) == (budget or len(points))
    np.testing.assert_array_equal(values, bowl(points[:budget]).astype(np.float32))


def test_few_shapes_while_halving_to_find_a_failure():
    compiled = behind_numpy()

    def fragile(values):
        values = compiled(values)
        if (values < -7).any():
            raise ArithmeticError
        return values

    function = Recorded(fragile)
    points, values = evaluate_batches(function, on_error="zero")
    assert len(set(function.sizes)) <= MOST_SHAPES
    np.testing.assert_array_equal(np.isinf(values), bowl(points) < -7)


def test_few_shapes_with_the_checks_of_a_checkpoint(tmp_path):
    evaluate_batches(Recorded(), checkpoint=tmp_path / "run", max_evaluations=1234)
    function = Recorded(jax.device_put)
    evaluate_batches(function, checkpoint=tmp_path / "run")
    assert len(set(function.sizes)) <= MOST_SHAPES


def test_shapes_used_before_the_first_sign_count():
    shapes, early = Shapes(bowl.__call__, None), {257, 3, 37, 22, 90}
    for n in early:
        shapes.choose(n)
    shapes.learn(compiled=True)
    assert len(early | {shapes.choose(n) for n in range(1, 20_000)}) == MOST_SHAPES


def test_a_numpy_function_gets_whole_batches_while_another_thread_compiles():
    def beside_jax(values):
        thread = threading.Thread(target=behind_numpy(), args=(values[:1],))
        thread.start()
        thread.join()
        return values

    function = Recorded(beside_jax)
    evaluate_batches(function)
    assert function.sizes == BATCHES


def test_jax_is_not_imported_to_look_for_it(monkeypatch):
    monkeypatch.setattr(compilation, "_registered", threading.Event())
    for name in ("jax", "jax.monitoring"):
        monkeypatch.delitem(sys.modules, name)
    evaluate_batches(Recorded())
    assert "jax" not in sys.modules and "jax.monitoring" not in sys.modules
