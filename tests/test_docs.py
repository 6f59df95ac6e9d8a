import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
README, GUIDES = ROOT / "README.md", sorted((ROOT / "docs").glob("*.md"))
NUMBER = re.compile(r"-?\d+\.\d+")


def text_of(page):
    return page.read_text(encoding="utf-8")


def examples(page):
    """Each Python block, padded so that a traceback gives the page's own line numbers."""
    text = text_of(page)
    blocks = re.finditer(r"^```python\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
    return ["\n" * text.count("\n", 0, block.start(1)) + block[1] for block in blocks]


@pytest.mark.parametrize("page", list(filter(examples, GUIDES)), ids=lambda page: page.name)
def test_the_examples_run_in_order(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COBAYA_NOMPI", "1")  # or Cobaya would need an MPI library
    namespace = {"__name__": "__main__"}
    for example in examples(page):
        exec(compile(example, str(page), "exec"), namespace)


def test_the_readme_shows_what_its_example_prints(capsys):
    (example,) = examples(README)
    exec(compile(example, str(README), "exec"), {})
    printed = capsys.readouterr().out
    (shown,) = re.findall(r"^```text\n(.*?)^```", text_of(README), re.MULTILINE | re.DOTALL)
    assert NUMBER.sub("#", printed).split() == NUMBER.sub("#", shown).split()
    # Another processor may take other draws, and so round the last digit the other way.
    expected = pytest.approx([float(each) for each in NUMBER.findall(shown)], abs=0.015)
    assert [float(each) for each in NUMBER.findall(printed)] == expected


@pytest.mark.parametrize("page", [README, *GUIDES], ids=lambda page: page.name)
def test_links_lead_to_files(page):
    links = re.findall(r"\]\((?!https?:)([^)#]+)", text_of(page))
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_readme_lists_every_guide():
    assert [page.name for page in GUIDES if f"(docs/{page.name})" not in text_of(README)] == []


def test_the_list_of_notebooks_is_complete():
    listed = re.findall(r"\.\./notebooks/(\w+\.ipynb)", text_of(ROOT / "docs" / "notebooks.md"))
    assert set(listed) == {path.name for path in (ROOT / "notebooks").glob("*.ipynb")}
