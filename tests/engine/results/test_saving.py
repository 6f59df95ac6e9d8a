import dataclasses
import gzip
import io
import json
import pickle
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from exact_targets import BOX, TILTED
from round_trip import assert_same, reloaded
from scipy import special, stats

import workbench as wb
from workbench.engine.results import file_format

FIXTURES = Path(__file__).parents[2] / "fixtures"
PRIOR = {"a": stats.norm(0, 1), "b": stats.uniform(-2, 14), "c": 2.0, "d": stats.gamma(3)}


def banana(x):
    return -0.5 * ((x[1] - x[0] ** 2) / 0.1) ** 2, {"pair": x[:2] * 2, "sign": "-+"[int(x[0] > 0)]}


def bowl(x):
    return -0.5 * np.sum((x - 1) ** 2)


def transform(u):
    return 3 * special.ndtri(u)


@pytest.fixture(scope="module")
def automatic():
    return wb.sample(banana, PRIOR, ess=300, seed=0)


@pytest.fixture
def path(automatic, tmp_path):
    automatic.save(tmp_path / "result.npz")
    return tmp_path / "result.npz"


def rewritten(path, change):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    change(members)
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return path


def with_header_text(path, old, new):
    def change(members):
        assert old in members["header.json"]
        members["header.json"] = members["header.json"].replace(old, new)

    return rewritten(path, change)


def test_an_automatic_result_survives_whole(automatic, path):
    loaded = wb.load(str(path))
    assert_same(loaded, automatic)
    assert loaded.settings == automatic.settings
    assert repr(loaded.summary()) == repr(automatic.summary())


@pytest.mark.parametrize(
    "form",
    [0.8, wb.Diagonal([[0.8, 0.5]]), wb.Full([[1, 0.3], [0.3, 1]]), wb.LowRank(0.5, [[1], [0.2]])],
)
def test_every_covariance_form_and_both_weightings_survive(form, tmp_path):
    start = wb.Mixture([[0, 0], [1, 0], [0, -1]], form)
    result = wb.WGMA(start).run(TILTED.target(), seed=0)
    loaded = reloaded(result, tmp_path)
    assert_same(loaded, result)
    assert_same(loaded.corrected(), result.corrected())


def test_partial_and_derived_results_survive(automatic, tmp_path):
    stopped = wb.LMA().run(TILTED.target(), seed=0, max_evaluations=3)
    for result in (stopped, automatic.mode(0), automatic.reweighted(PRIOR)):
        assert_same(reloaded(result, tmp_path), result)


def test_settings_become_plain_descriptions(automatic, tmp_path):
    sampler = wb.WGMA(wb.Mixture.grid(BOX, 4), step_size=wb.schedules.Harmonic(2.0))
    given = {"stage": sampler, "rule": bowl, "draws": np.zeros((500, 2)), "limit": np.inf}
    settings = reloaded(dataclasses.replace(automatic, settings=given), tmp_path).settings
    assert settings["stage"]["step_size"] == "Harmonic(scale=2.0, offset=0.0)"
    assert "Mixture of 16" in settings["stage"]["start"]
    assert (settings["rule"], settings["limit"]) == ("<function bowl>", np.inf)
    assert settings["draws"] == "<ndarray of shape (500, 2)>"


def test_ragged_extras_survive_and_other_objects_become_text(automatic, tmp_path):
    extras = np.full(len(automatic.points), None, object)
    extras[1], extras[2], extras[3] = np.arange(3.0), ("fit", np.nan, {"n": [1]}), range(2)
    with pytest.warns(wb.WorkbenchWarning, match="range are saved as text"):
        loaded = reloaded(dataclasses.replace(automatic, extras=extras), tmp_path)
    np.testing.assert_equal(list(loaded.extras[:4]), [*extras[:3], "range(0, 2)"])


def test_a_loaded_result_is_extended_as_the_original_is(automatic, path):
    loaded, original = (
        wb.sample(banana, PRIOR, start=start, ess=2 * round(automatic.ess), seed=1)
        for start in (wb.load(path), automatic)
    )
    np.testing.assert_array_equal(loaded.points, original.points)
    np.testing.assert_array_equal(loaded.points[: len(automatic.points)], automatic.points)


def test_a_prior_that_was_code_is_asked_for_only_where_it_is_needed(tmp_path):
    result = wb.sample(bowl, transform, names=["a", "b"], ess=300, seed=0)
    result = dataclasses.replace(result, mode_labels=None)
    bare = reloaded(reloaded(result, tmp_path), tmp_path)
    pd.testing.assert_frame_equal(bare.modes(), result.modes())
    assert len(bare.plot().axes) == len(bare.plot(kind="mixture").axes) == 3
    for needs_it in (lambda: bare.mixture.sample(3), lambda: bare.mixture.logpdf([0, 0])):
        with pytest.raises(ValueError, match=r"wb.load\(path, prior="):
            needs_it()
    assert wb.sample(bowl, transform, names=["a", "b"], start=bare, ess=300, seed=1).reliable
    whole = wb.load(tmp_path / "result.npz", prior=transform)
    assert_same(dataclasses.replace(whole, mode_labels=None), result)
    with pytest.raises(ValueError, match="not the prior that the result was sampled with"):
        wb.load(tmp_path / "result.npz", prior=special.ndtri)


def test_the_file_is_read_by_numpy_and_strict_json_alone(automatic, path):
    with np.load(path, allow_pickle=False) as file:
        header = json.loads(file["header.json"], parse_constant=pytest.fail)
        np.testing.assert_array_equal(file["points"][file["draw_indices"]], automatic.draws)
    assert (header["names"], header["log_evidence"]) == (list(PRIOR), automatic.log_evidence)


def test_another_process_needs_no_function_nor_pyplot_nor_holoviews(path):
    script = (
        "import sys, workbench as wb; r = wb.load(sys.argv[1]); print(r.summary()); r.modes();"
        "r.to_xarray(); r.plot()._repr_png_();"
        "assert not {'matplotlib.pyplot', 'holoviews'} & set(sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", script, path], capture_output=True)
    assert done.returncode == 0, done.stderr.decode()


def test_a_failed_write_leaves_the_old_file(automatic, path, monkeypatch):
    def full_disk(*args, **kwargs):
        raise OSError("No space left on device")

    before = path.read_bytes()
    monkeypatch.setattr(np.lib.format, "write_array", full_disk)
    with pytest.raises(OSError, match="No space"):
        automatic.save(path)
    assert (path.read_bytes(), list(path.parent.iterdir())) == (before, [path])


def test_unusable_paths_are_named(automatic, tmp_path):
    with pytest.raises(FileNotFoundError, match="does not exist"):
        automatic.save(tmp_path / "absent" / "result.npz")
    with pytest.raises(IsADirectoryError, match="is a folder"):
        automatic.save(tmp_path)


def test_a_file_cut_anywhere_is_called_truncated(path):
    whole = path.read_bytes()
    for length in (0, 2, 20, 35, 500, len(whole) // 2, len(whole) - 30, len(whole) - 1):
        path.write_bytes(whole[:length])
        with pytest.raises(ValueError, match="truncated"):
            wb.load(path)


def test_a_changed_byte_is_called_damage(path):
    whole = path.read_bytes()
    for place in (100, len(whole) // 4):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :])
        with pytest.raises(ValueError, match="is damaged"):
            wb.load(path)


def test_foreign_files_are_called_so(path):
    other = io.BytesIO()
    np.savez(other, points=np.zeros(3))
    contents = {
        "that result.save wrote": pickle.dumps([1]),
        "uncompressed": gzip.compress(path.read_bytes()),
        "checkpoint'.* repeat the run": b"gma-workbench checkpoint 1\n",
        "https://git-lfs": b"version https://git-lfs.github.com/spec/v1\n",
        "not an .npz": b"a,b\n1,2\n",
        "without a header": other.getvalue(),
    }
    for kind, data in contents.items():
        path.write_bytes(data)
        with pytest.raises(ValueError, match=f"not a saved result.*{kind}"):
            wb.load(path)


def test_a_newer_file_is_called_so(path):
    with_header_text(path, b'"version": %d' % file_format.VERSION, b'"version": 99')
    with pytest.raises(ValueError, match=r"newer.*version 99"):
        wb.load(path)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (b'"SideBySide"', b'"UnitCube"'),
        (b'"gamma"', b'"describe"'),
        (b'"finished": true', b'"finished": "no"'),
    ],
)
def test_unlisted_names_and_wrong_types_are_refused(path, old, new):
    with pytest.raises(ValueError, match=r"damaged.* not a"):
        wb.load(with_header_text(path, old, new))


def test_pickled_and_missing_arrays_are_refused(path):
    with pytest.raises(ValueError, match="damaged: log_prior"):
        wb.load(rewritten(path, lambda members: members.pop("log_prior.npy")))
    pickled = io.BytesIO()
    np.save(pickled, np.array([{}], object))
    with pytest.raises(ValueError, match="allow_pickle"):
        wb.load(
            rewritten(path, lambda members: members.update({"log_prior.npy": pickled.getvalue()}))
        )


@pytest.mark.parametrize("name", ["v1_automatic", "v1_wgma", "v2_automatic", "v2_wgma"])
def test_files_from_earlier_versions_still_open(name):
    result = wb.load(FIXTURES / f"{name}.npz")
    then = json.loads((FIXTURES / f"{name}.json").read_text())
    assert (result.log_evidence, result.reliable) == (then["log_evidence"], then["reliable"])
    np.testing.assert_allclose(result.draws.mean(0), then["mean"])
    np.testing.assert_allclose(result.corrected().draws.mean(0), then["corrected_mean"])
    logpdf = result.mixture.logpdf(result.draws[:5])
    np.testing.assert_allclose(logpdf, then["logpdf_of_first_draws"], atol=1e-6)
    assert result.modes()["mass"].sum() == pytest.approx(1, abs=0.01)
