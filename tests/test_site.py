"""The manual as a site: the one in the folder BUILT_SITE, or else a fresh build."""

import os
import re
import subprocess
import sys
from pathlib import Path
from pkgutil import resolve_name

import pytest
from sphinx.util.inventory import InventoryFile


@pytest.fixture(scope="module")
def site(root, tmp_path_factory):
    if not (folder := os.environ.get("BUILT_SITE")):
        folder = tmp_path_factory.mktemp("site")
        command = [sys.executable, "-m", "sphinx", "-M", "html", ".", folder, "-c", "docs", "-Wq"]
        subprocess.run(command, cwd=root, check=True)
    return Path(folder, "html").resolve()


def test_the_api_pages_show_exactly_the_public_names(site, root):
    reference = (root / "docs" / "reference.md").read_text(encoding="utf-8")
    listed = re.findall(r"^\| \[`(?:wb|workbench)([\w.]*)`", reference, re.MULTILINE)
    modules = {f"workbench{path}" for path in listed}
    public = {f"{module}.{name}" for module in modules for name in resolve_name(module).__all__}

    inventory = InventoryFile.loads((site / "objects.inv").read_bytes(), uri="").data
    shown = {
        item.uri.partition("#")[2]  # the anchor, since a class is also listed by its private path
        for kind in ("py:function", "py:class", "py:exception", "py:data", "py:type")
        for item in inventory.get(kind, {}).values()
    }
    assert set(inventory["py:module"]) == modules
    assert shown == public - modules


def test_a_sampler_shows_its_settings_and_a_result_hides_its_constructor(site, page):
    page.goto((site / "docs" / "api" / "workbench.html").as_uri())
    assert "ess=4000" in page.locator('[id="workbench.Automatic"]').inner_text()
    assert "(" not in page.locator('[id="workbench.Result"]').inner_text()


def test_the_public_interface_links_to_the_api_pages(site):
    text = (site / "docs" / "reference.html").read_text(encoding="utf-8")
    assert "_downloads/" not in text
    assert 'href="api/workbench.metrics.html"' in text[text.index("<table") :]


def test_a_search_for_the_sampler_puts_its_guide_first(site, page):
    page.goto(f"{(site / 'search.html').as_uri()}?q=wb.sample")
    results = page.locator("ul.search a")
    assert results.first.get_attribute("href").startswith("docs/sampling.html")
    assert "workbench.sample" in [results.nth(i).inner_text() for i in range(1, 5)]


def test_formulas_reach_mathjax_with_their_alphabets(site, page):
    page.route("http*://**", lambda route: route.abort())
    for notebook, command in [("01_wgma", r"\mathcal"), ("30_theory", r"\mathbb")]:
        page.goto((site / "notebooks" / f"{notebook}.html").as_uri())
        assert page.locator('script[src*="mathjax"]').count() == 1
        assert command in " ".join(page.locator(".math").all_inner_texts())
