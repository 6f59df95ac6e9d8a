import sys

import numpy as np
import pytest
from scipy import stats

import workbench as wb


@pytest.fixture(scope="module")
def result():
    def log_likelihood(x):
        if x[0] < -3:
            return -np.inf
        return -0.5 * (x[0] - 1) ** 2, {"pair": [x[0], 2 * x[0]], "a": -x[0], "note": "fine"}

    return wb.sample(log_likelihood, {"a": stats.norm(), "draw": stats.norm()}, ess=1000, seed=0)


def test_extras_stay_beside_their_draws(result):
    table, dataset = result.to_dataframe(), result.to_xarray()
    assert list(table) == ["a", "draw", "pair[0]", "pair[1]", "extra_a", "note"]
    np.testing.assert_array_equal(table["pair[1]"], 2 * table["a"])
    np.testing.assert_array_equal(dataset["pair"][0, :, 1], 2 * result["a"])
    np.testing.assert_array_equal(dataset["draw_"][0], result["draw"])
    assert dataset.attrs["log_evidence"] == result.log_evidence


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_arviz_reads_the_dataset(result):
    import arviz

    dataset = result.to_xarray()
    table = arviz.summary(dataset, round_to="none")
    assert table.loc["a", "mean"] == pytest.approx(0.5, abs=0.08)
    assert table.loc["pair[1]", "sd"] == pytest.approx(2 * 0.5**0.5, abs=0.12)
    assert float(arviz.ess(dataset)["a"]) > 600


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_arviz_summarises_an_angle_and_a_flag_from_the_dataset_and_the_file(tmp_path):
    import arviz

    def log_likelihood(x):
        up = bool(np.sin(x[0]) > 0)
        extras = {"up": up, "m/s": 1.0, "m_s": 2.0, "note": "up" if up else None, "z": 1j}
        return 25 * np.cos(x[0]), extras | {"ragged": [1] * (1 + up), "half": np.float16(0.5)}

    prior = {"angle": stats.uniform(0, 2 * np.pi)}
    result = wb.sample(log_likelihood, prior, periodic="angle", ess=1000, seed=0)
    result.to_netcdf(tmp_path / "posterior.nc")
    assert result.to_xarray()["up"].dtype == np.int8
    for data in (result.to_xarray(), arviz.from_netcdf(tmp_path / "posterior.nc")):
        table = arviz.summary(data, kind="stats", round_to="none")
        assert table.loc["angle", "mean"] == pytest.approx(0, abs=0.03)
        assert table.loc["angle", "sd"] == pytest.approx(0.2, abs=0.02)
        assert table.loc["up", "mean"] == pytest.approx(0.5, abs=0.06)
    assert table.loc[["m_s_", "m_s"], "mean"].tolist() == [1, 2]
    assert result["angle"].min() >= 0


@pytest.mark.parametrize(("library", "method"), [("xarray", "to_xarray"), ("matplotlib", "plot")])
def test_a_missing_library_names_its_install_command(result, library, method, monkeypatch):
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(ImportError, match=f"pip install {library}"):
        getattr(result, method)()
