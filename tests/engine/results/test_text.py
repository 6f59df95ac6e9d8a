import csv
import io
import re
from dataclasses import replace
from html import unescape

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import workbench as wb
from workbench.engine.results.text import csv_text, split_formulas

PLAIN = ["a$_$b", "<b>", "5%", "a\\", "$", "$$", "US$/AU$", "$5-$10", "$ per $", "$a{$", "$5%$"]
PLAIN += ["$x_1_2$", r"\(a_\)", r"\begin{x}", "R&D"]
LATEX = [r"$\alpha$", r"$ \beta $", "$x$", r"log$_{10}$ $M_\odot$", r"$\frac{a_1^2}{b}$", r"$5\%$"]


@pytest.mark.parametrize("name", PLAIN + LATEX)
def test_only_well_formed_latex_is_a_formula(name):
    assert (len(split_formulas(name)) > 1) == (name in LATEX)


def test_html_leaves_only_formulas_to_mathjax():
    names = [*PLAIN, r"$\alpha$"]
    base = wb.sample(lambda x: 0 * x[:, 0], [stats.uniform()], vectorized=True, ess=300, seed=0)
    result = replace(
        base,
        names=tuple(names),
        points=np.tile(base.points, len(names)),
        limits=np.tile(base.limits, (len(names), 1)),
        periodic=("$",),
        notes=("See '$' and '<b>'.",),
        mode_labels=np.zeros(len(base.points), int),
    )
    for shown in (result, result.modes(), wb.compare(dict.fromkeys(names, base))):
        page = shown._repr_html_()
        text = unescape(re.sub("<.*?>", "", page))
        assert [name for name in names if name not in text] == []
        typeset = re.sub('<span class="tex2jax_ignore mathjax_ignore">.*?</span>', "", page)
        assert not re.search(r"[$\\]", typeset.replace(r"$\alpha$", ""))
        assert r"$\alpha$" in typeset


@pytest.mark.parametrize("name", ["=1+1", "+a", "-a", "-1+2", "@a", "\t=a", "\r=a"])
@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_csv_keeps_text_as_text_and_numbers_as_numbers(name, dtype):
    notes = pd.Series([name, "-2.5e-3", "a\r=b", None], dtype=dtype)
    table = pd.DataFrame({name: [-1.5, 2, 3, -np.inf], "note": notes})
    assert list(csv.reader(io.StringIO(csv_text(table), newline=""))) == [
        [f"'{name}", "note"],
        ["-1.5", f"'{name}"],
        ["2.0", "-2.5e-3"],
        ["3.0", "a\r=b"],
        ["-inf", ""],
    ]
