import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from mixed_result import mixed_result, result_of
from scipy import stats

from workbench.engine.results.latex import with_errors

SCORES = stats.norm.ppf((np.arange(20_000) + 0.5) / 20_000)
AWKWARD = ["a_b & 5%", "US$/AU$", "[Fe/H]", "x^2 <~ {y} #1 \\", "*", "Δλ", r"$\sigma_8$"]


def rows(table):
    lines = table.replace(r" \\[0.8ex]", "").splitlines()
    return dict(line.rsplit(" & ", 1) for line in lines if " & " in line)


@pytest.mark.parametrize(
    ("numbers", "text"),
    [
        ((1.23456, 0.0345, 0.1234), "1.235^{+0.123}_{-0.035}"),
        ((1.23456, 0.0996, 0.0999), "1.23^{+0.10}_{-0.10}"),
        ((-0.001, 0.5, 0.5), "0.00^{+0.50}_{-0.50}"),
        ((1234.5, 123, 127), "1230^{+130}_{-120}"),
        ((2459000.12347, 0.0012, 0.0013), "2459000.1235^{+0.0013}_{-0.0012}"),
        ((2.1034e-9, 3.1e-11, 3.4e-11), r"\left(2.103^{+0.034}_{-0.031}\right) \times 10^{-9}"),
        ((-1.99e30, 2e29, 3e29), r"\left(-1.99^{+0.30}_{-0.20}\right) \times 10^{30}"),
        ((1e-40, 1e-40, 2.0), "0.0000^{+2.0000}_{-0.0000}"),
    ],
)
def test_digits_follow_the_error(numbers, text):
    assert with_errors(*numbers, 2) == text


def test_errors_span_68_percent_unless_another_mass_is_asked_for():
    # Weights that turn N(0, 1) into N(0.5, 1).
    result = result_of({"m": np.exp(SCORES)}, 0.5 * SCORES)
    table = rows(result.summary().to_latex({"m": r"$M_\odot$"}))
    assert table == {"Parameter": r"Median and 68\% interval", r"$M_\odot$": "$1.6^{+2.8}_{-1.0}$"}
    wide = result.summary(mass=0.9).to_latex()
    assert rows(wide) == {"Parameter": r"Median and 90\% interval", "m": "$1.6^{+6.9}_{-1.3}$"}
    assert result.summary().to_latex(mass=0.9) == wide


def test_every_kind_of_parameter_has_its_row():
    summary = mixed_result().derive(sure=lambda k: int(k < 4)).summary()
    table = rows(summary.to_latex({"gain": "$g$", "a": r"\alpha"}, digits=1))
    assert (table["k"], table["c"]) == ("$1^{+1}_{-1}$", "$2.5$ (fixed)")
    assert table["sure"] == "$1$ ($P = 0.992$)"
    assert float(table["law = power"].strip("$")) == pytest.approx(0.7, abs=0.03)
    assert list(table)[1:5] == ["$g_{0}$", "$g_{1}$", "$g_{2}$", r"$\alpha$"]
    assert list(rows(summary.to_latex(["K", "A"], parameters=["k", "a"])))[1:] == ["K", "A"]
    with pytest.raises(ValueError, match="'gian', which is unknown"):
        summary.to_latex({"gian": "g"})


def test_names_are_escaped_and_the_verdict_is_kept():
    result = result_of(dict.fromkeys(AWKWARD, SCORES))
    table = result.summary().to_latex()
    assert list(rows(table))[1:4] == [r"a\_b \& 5\%", r"US\$/AU\$", "[Fe/H]"]
    assert "Not reliable" not in table
    doubtful = replace(result, run_faults=("A mode\nwas missed.",)).summary().to_latex()
    assert r"\textbf{Not reliable:}" in doubtful
    assert "% A mode was missed.\n" in doubtful


@pytest.mark.skipif(shutil.which("pdflatex") is None, reason="needs LaTeX")
def test_latex_compiles_it(tmp_path):
    columns = {name: 10.0 ** (4 * i - 12) * (3 + SCORES) for i, name in enumerate(AWKWARD)}
    tables = [
        result_of(columns, run_faults=("Unsure: 5% & more.",)).summary().to_latex(),
        mixed_result(500).summary().to_latex({"gain": "$g_x$ [dB]", "a": r"Rate [\%]"}),
    ]
    text = "\n".join([r"\documentclass{article}\begin{document}", *tables, r"\end{document}"])
    (tmp_path / "table.tex").write_text(text, encoding="utf-8")
    run = subprocess.run(["pdflatex", "-halt-on-error", "table"], cwd=tmp_path, capture_output=True)
    assert run.returncode == 0, run.stdout.decode()
