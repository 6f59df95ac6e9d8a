import logging
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy import special

import workbench as wb

cobaya = pytest.importorskip("cobaya")

import getdist  # noqa: E402
from cobaya.log import LoggedError  # noqa: E402
from cobaya.yaml import yaml_dump, yaml_load_file  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore::workbench.errors.WorkbenchWarning")
SAMPLER = "workbench.integrations.cobaya.GMA"
needs_mpi = pytest.mark.skipif(not shutil.which("mpiexec"), reason="There is no mpiexec on PATH.")


def log_normal(x, mean, sd):
    return -0.5 * ((x - mean) / sd) ** 2 - np.log(sd * np.sqrt(2 * np.pi))


def first(a):
    return log_normal(a, 1, 0.5), {"square": a**2}


def model(**options):
    return {
        "likelihood": {
            "first": {"external": first, "output_params": ["square"], "type": "data"},
            "second": {"external": "lambda b, kappa, phi: kappa * np.cos(phi) - 2 * (b - 1)**2"},
        },
        "params": {
            "a": {"prior": {"dist": "norm", "loc": 0, "scale": 2}, "latex": r"\alpha"},
            "half": {"prior": {"min": -4, "max": 4}, "drop": True},
            "b": {"value": "lambda half: 2 * half"},
            "phi": {"prior": {"min": 0, "max": 2 * np.pi}, "periodic": True},
            "kappa": 6.0,
            "square": None,
            "total": {"derived": "lambda a, b: a + b"},
        },
        "prior": {"above": "lambda b: np.log(3) if b > 1 else -np.inf"},
        "sampler": {SAMPLER: {"ess": 1000, "seed": 0} | options},
    }


# The external prior is not normalised: it triples one half of the integral over b.
EVIDENCE = (
    log_normal(1, 0, np.hypot(2, 0.5))
    + np.log(1.5 * np.sqrt(np.pi / 2) / 16)
    + np.log(special.i0(6))
)
MEAN_A, MEAN_B = 4 / 4.25, 1 + 0.5 * np.sqrt(2 / np.pi)


def simple(likelihood, **options):
    return {
        "likelihood": {"only": {"external": likelihood}},
        "params": {name: {"prior": {"min": -5, "max": 5}} for name in "ab"},
        "sampler": {SAMPLER: {"ess": 300, "seed": 0} | options},
    }


def bump(a, b):
    return log_normal(a, 1, 0.5) + log_normal(b, -1, 0.5)


@pytest.fixture(scope="module", autouse=True)
def cobayas_global_settings():
    root, hook = logging.getLogger(), sys.excepthook
    level, handlers = root.level, root.handlers[:]
    yield
    root.setLevel(level)
    root.handlers[:], sys.excepthook = handlers, hook


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    prefix = str(tmp_path_factory.mktemp("chains") / "fit")
    return prefix, cobaya.run(model() | {"output": prefix})[1]


def assert_evidence(found, exact):
    assert found["reliable"] and found["logZstd"] < 0.04
    assert abs(found["logZ"] - exact) < 4 * found["logZstd"]


def test_the_products_are_right(finished):
    products = finished[1].products()
    assert_evidence(products, EVIDENCE)
    table = products["sample"].data
    means = np.average(table[["a", "b"]], weights=table.weight, axis=0)
    assert means == pytest.approx([MEAN_A, MEAN_B], abs=0.06)
    assert np.allclose(table.b, 2 * table.half) and np.allclose(table.total, table.a + table.b)
    assert np.allclose(table.square, table.a**2)
    assert np.allclose(table.chi2__first, -2 * log_normal(table.a, 1, 0.5))
    assert np.allclose(table.chi2__data, table.chi2__first)
    assert np.allclose(table.chi2__second, 4 * (table.b - 1) ** 2 - 12 * np.cos(table.phi))
    assert np.allclose(table.minuslogprior__above, -np.log(3))
    assert np.allclose(table.minuslogprior__0, np.log(16 * np.pi) - log_normal(table.a, 0, 2))
    assert np.allclose(table.minuslogpost, table.minuslogprior + table.chi2 / 2)

    result = products["result"]
    assert result.periodic == ("phi",) and len(result.modes()) == 1
    assert np.allclose(result["square"], result["a"] ** 2)
    assert finished[1].samples(to_getdist=True).mean("a") == pytest.approx(means[0])


def test_the_files_hold_the_same(finished):
    prefix, sampler = finished
    table, products = sampler.samples().data, sampler.products()
    assert np.allclose(cobaya.load_samples(prefix, combined=True).data, table, rtol=1e-12)
    assert yaml_load_file(prefix + ".logZ")["logZ"] == products["logZ"]
    assert wb.load(prefix + ".gma.npz").log_evidence == products["logZ"]

    loaded = getdist.loadMCSamples(prefix, no_cache=True, settings={"ignore_rows": 0.3})
    assert loaded.sampler == "nested"
    assert loaded.numrows == (table.weight > loaded.min_weight_ratio).sum()
    assert loaded.mean("total") == pytest.approx(np.average(table.total, weights=table.weight))
    assert loaded.paramNames.parWithName("a").label == r"\alpha"


def test_post_reweights_the_sample(finished):
    added = {"likelihood": {"third": "lambda a: -2 * a**2"}}
    _, done = cobaya.post({"output": finished[0], "post": {"suffix": "more", "add": added}})
    mean = done.samples(combined=True).mean()[0]
    assert mean == pytest.approx(4 / 8.25, abs=0.06)
    loaded = getdist.loadMCSamples(finished[0] + ".post.more", no_cache=True)
    assert loaded.mean("a") == pytest.approx(mean)


def test_a_run_resumes_or_is_forced_afresh(tmp_path, caplog):
    calls, prefix = [], str(tmp_path / "fit")

    def counted(a, b):
        calls.append(a)
        return bump(a, b)

    def run(options, **flags):
        calls.clear()
        info = simple(counted, **options) | {"output": prefix}
        return cobaya.run(info, **flags)[1].products()

    assert run({"max_evaluations": 10})["sample"] is None
    early = run({"max_evaluations": 500}, resume=True)
    assert early["sample"] is None and not early["reliable"] and "no chain yet" in caplog.text
    assert early["result"]["a"].mean() == pytest.approx(1, abs=0.1)
    with pytest.raises(LoggedError, match="Delete the previous output"):
        run({})

    resumed, n_resumed = run({"ess": 400}, resume=True), len(calls)
    assert_evidence(yaml_load_file(prefix + ".logZ"), -np.log(100))
    assert len(cobaya.load_samples(prefix, combined=True)) == len(resumed["sample"])
    assert not getdist.loadMCSamples(prefix, no_cache=True).label
    unbroken = run({"ess": 400}, force=True)
    assert resumed["sample"].data.equals(unbroken["sample"].data)
    assert n_resumed < len(calls) - 400


def test_an_unreliable_result_says_so_everywhere(tmp_path, caplog):
    rng, prefix = np.random.default_rng(0), str(tmp_path / "fit")
    info = simple(lambda a, b: bump(a, b) + rng.normal(0, 0.3)) | {"output": prefix}
    for found in cobaya.run(info)[1].products(), yaml_load_file(prefix + ".logZ"):
        assert not found["reliable"] and "not deterministic" in " ".join(found["warnings"])
    assert any(r.levelno == logging.WARNING and "NOT reliable" in r.message for r in caplog.records)
    assert "NOT reliable" in getdist.loadMCSamples(prefix, no_cache=True).label


@pytest.mark.parametrize(("ref", "needle"), [(4.0, True), ([4.0, 1e-3], True), (5.0, False)])
def test_a_reference_point_adds_to_the_search(ref, needle):
    def likelihood(a, b):
        narrow = log_normal(a, 4, 1e-5) + log_normal(b, 0, 1)
        return np.logaddexp(bump(a, b), narrow) if needle else bump(a, b)

    info = simple(likelihood)
    info["params"]["a"]["ref"] = ref
    assert_evidence(cobaya.run(info)[1].products(), np.log((1 + needle) / 100))


def test_errors_name_their_cause():
    with pytest.raises(ValueError, match="ess must be"):
        cobaya.run(simple(bump, ess=0))
    with pytest.raises(ZeroDivisionError, match="At a="):
        cobaya.run(simple("lambda a, b: 1 // 0"), stop_at_error=True)


def launch(folder, ranks, *arguments):
    command = [sys.executable, *arguments]
    environment = os.environ | {"OMP_NUM_THREADS": "1"}
    if ranks > 1:
        command = ["mpiexec", "-n", str(ranks), *command]
        environment.pop("COBAYA_NOMPI", None)
    return subprocess.run(
        command, cwd=folder, env=environment, capture_output=True, text=True, timeout=240
    )


ON_EVERY_RANK = f"""
import sys
from pathlib import Path

import cobaya
from cobaya import mpi

calls = []

def likelihood(a, b):
    calls.append(a)
    if str(mpi.rank()) == sys.argv[1] and len(calls) > 50:
        raise OSError("the disk is gone")
    return -2 * ((a - 1) ** 2 + (b + 1) ** 2), {{"rank": mpi.rank()}}

info = {{
    "likelihood": {{"only": {{"external": likelihood, "output_params": ["rank"]}}}},
    "params": {{"a": {{"prior": [-5, 5]}}, "b": {{"prior": [-5, 5]}}, "rank": None}},
    "sampler": {{"{SAMPLER}": {{"ess": 300, "seed": 0}}}},
    "output": "fit",
    "stop_at_error": True,
}}
products = cobaya.run(info)[1].products()
Path(f"rank{{mpi.rank()}}").write_text(f"{{products['logZ']!r}} {{len(calls)}}")
"""


@needs_mpi
@pytest.mark.parametrize("ranks", [2, pytest.param(3, marks=pytest.mark.slow)])
def test_ranks_share_the_calls_and_all_get_the_serial_answer(tmp_path, ranks):
    done = launch(tmp_path, ranks, "-c", ON_EVERY_RANK, "none")
    assert done.returncode == 0, done.stdout + done.stderr
    serial = cobaya.run(simple(lambda a, b: -2 * ((a - 1) ** 2 + (b + 1) ** 2)))[1].products()
    evidences, calls = np.transpose([np.loadtxt(tmp_path / f"rank{r}") for r in range(ranks)])
    assert (evidences == serial["logZ"]).all()
    assert calls.sum() <= serial["result"].n_evaluations and calls.min() > 50
    table = cobaya.load_samples(str(tmp_path / "fit"), combined=True).data
    assert np.allclose(table.a, serial["sample"]["a"])
    assert set(table["rank"]) == set(range(ranks))


@needs_mpi
@pytest.mark.parametrize(("ranks", "failing"), [(2, 1), pytest.param(3, 0, marks=pytest.mark.slow)])
def test_an_error_on_one_rank_ends_them_all(tmp_path, ranks, failing):
    done = launch(tmp_path, ranks, "-c", ON_EVERY_RANK, str(failing))
    printed = done.stdout + done.stderr
    assert done.returncode and "the disk is gone" in printed and "MPI_ABORT" not in printed
    assert not list(tmp_path.glob("rank*"))


@needs_mpi
@pytest.mark.slow
def test_cobaya_run_resumes_on_any_number_of_ranks(tmp_path):
    program = str(Path(sys.executable).with_name("cobaya-run"))
    for ranks, budget in [(1, 600), (2, 1200), (3, None)]:
        info = model(max_evaluations=budget) | {"output": "chains/"}
        info["likelihood"]["first"]["external"] = (
            "lambda a: (stats.norm.logpdf(a, 1, 0.5), {'square': a**2})"
        )
        (tmp_path / "fit.yaml").write_text(yaml_dump(info))
        done = launch(tmp_path, ranks, program, "fit.yaml", "--resume")
        assert done.returncode == 0, done.stdout + done.stderr
        assert ("*WARNING* The result is NOT reliable" in done.stdout) == (budget is not None)
    assert_evidence(yaml_load_file(str(tmp_path / "chains" / ".logZ")), EVIDENCE)
    assert cobaya.load_samples(f"{tmp_path}/chains/", combined=True).mean()[0] == pytest.approx(
        MEAN_A, abs=0.06
    )
