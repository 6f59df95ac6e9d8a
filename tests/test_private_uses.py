"""The private parts of other libraries that have no public equivalent. A change there fails here.

The product would only lose speed or a saved prior, and so would not show such a change itself.
"""

import multiprocessing.pool
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
from scipy import stats

import workbench as wb
from workbench.engine.coordinates import distributions
from workbench.engine.target.pools import Dask, pool_around

NORMAL = stats.Normal(mu=1, sigma=2)
NEWER = {
    "class": NORMAL,
    "made": stats.make_distribution(stats.gamma)(a=2.0),
    "truncate": stats.truncate(NORMAL, lb=0),
    "shift_and_scale": 3 * stats.Uniform(a=0, b=1) + 1,
    "exp": stats.exp(NORMAL),
    "abs": stats.abs(NORMAL),
}


@pytest.mark.parametrize("kind", NEWER)
def test_scipys_newer_distributions_tell_how_they_were_made(kind):
    description, levels = distributions.describe(NEWER[kind]), np.array([0.1, 0.5, 0.9])
    assert description["kind"] == kind
    assert distributions.rebuild(description).icdf(levels) == pytest.approx(
        NEWER[kind].icdf(levels)
    )


@pytest.mark.parametrize(
    "kind", [ThreadPoolExecutor, ProcessPoolExecutor, multiprocessing.pool.ThreadPool]
)
def test_the_standard_executors_tell_their_size(kind):
    with kind(3) as executor:
        assert pool_around(executor, wb.Target(sum, x0=[0.0]).caller).workers == 3


def test_dasks_executor_tells_its_client():
    from distributed import Client

    loopback = {"protocol": "tcp", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with Client(n_workers=0, scheduler_kwargs={"dashboard": False}, **loopback) as client:
        pool = pool_around(client.get_executor(), wb.Target(sum, x0=[0.0]).caller)
        assert isinstance(pool, Dask)


def test_jax_tells_the_arrays_that_compiled_code_holds():
    import jax.numpy as jnp

    from workbench.baselines.fingerprints import fingerprint

    first, second = np.zeros(5000), np.ones(5000)
    prints = [
        fingerprint(lambda z, data=data: jnp.sum((data - z[0]) ** 2), np.zeros(1))
        for data in (first, first.copy(), second)
    ]
    assert prints[0].digest == prints[1].digest != prints[2].digest


def test_panel_reads_the_delay_of_a_widgets_events(monkeypatch):
    from bokeh.document import Document

    from workbench.pages import layout

    slider, document, delays = layout.PromptSlider(end=3), Document(), []
    model = slider.get_root(document)
    monkeypatch.setattr(Document, "session_context", object())
    monkeypatch.setattr(document, "add_timeout_callback", lambda _, ms: delays.append(ms))
    model.value = 2
    assert delays == [5]


def test_panel_lets_a_text_change_without_its_stylesheets():
    from bokeh.document import Document

    from workbench.pages import layout

    pane, document, changed = layout.text("old"), Document(), []
    document.add_root(pane.get_root(document))
    document.on_change(lambda event: changed.append(event.attr))
    pane.object = "new"
    assert changed == ["text"]
