"""The scoreboard: one page of the verdicts that the stored notebooks hold. Nothing is rerun."""

import argparse
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from workbench.reproduce import catalogue
from workbench.reproduce.findings import VERDICTS, recorded
from workbench.reproduce.paper_contents import HEADLINES, INPUT_TABLES, TABLES, Evidence

COMMAND = "python -m workbench.reproduce.scoreboard docs/scoreboard.md"

_IN_PART, _UNTESTED = "in part", "not tested"
_MEANINGS = {
    "reproduced": "It holds",
    "improved": "It holds, be it a strength or a weakness, and other settings or `wb.sample` do "
    "better",
    _IN_PART: "Some of the claims behind it hold, and some do not",
    "not reproduced": "It did not hold here, for the reason given",
    _UNTESTED: "No notebook has a verdict on it",
}


@dataclass(frozen=True)
class Claim:
    """The `number`th verdict of a notebook, as `findings.claim` recorded it."""

    notebook: catalogue.Notebook
    number: int
    claim: str
    where: str
    published: str
    ours: str
    verdict: str
    reason: str

    @property
    def holds(self) -> bool:
        return self.verdict != "not reproduced"

    @property
    def label(self) -> str:
        return f"{self.notebook.name}\N{NO-BREAK SPACE}{self.number}"

    @property
    def anchor(self) -> str:
        return f"{self.notebook.name}-{self.number}"


def stored_claims(folder: Path | None = None) -> list[Claim]:
    return [
        Claim(notebook, number, **record)
        for notebook in catalogue.select(folder=folder)
        for number, record in enumerate(recorded(notebook.read(), "claims"), 1)
    ]


def cited_tables(where: str) -> set[int]:
    """The numbers in "Table 2", "Tables 24 and 25" or "Tables 16 to 18"."""
    numbers: set[int] = set()
    for listed in re.findall(r"Tables? (\d+(?:(?:, | and | to )\d+)*)", where):
        for first, last in re.findall(r"(\d+)(?: to (\d+))?", listed):
            numbers.update(range(int(first), int(last or first) + 1))
    return numbers


def matching(evidence: Evidence, claims: Sequence[Claim]) -> list[Claim]:
    own, key = [each for each in claims if each.notebook.name == evidence.notebook], evidence.key
    if isinstance(key, int):
        return [each for each in own if key in cited_tables(each.where)]
    return [each for each in own if key in each.claim]


@dataclass(frozen=True)
class ClaimsForAndAgainst:
    """The claims that tell for and against a table or a headline."""

    support: list[Claim]
    against: list[Claim]

    @property
    def verdict(self) -> str:
        if self.against:
            return _IN_PART if self.support else "not reproduced"
        if not self.support:
            return _UNTESTED
        improved = any(each.verdict == "improved" for each in self.support)
        return "improved" if improved else "reproduced"

    def cells(self) -> list[str]:
        return [_bold(self.verdict), _links(self.support), _links(self.against)]


def weigh(evidence: Iterable[Evidence], claims: Sequence[Claim]) -> ClaimsForAndAgainst:
    balance = ClaimsForAndAgainst([], [])
    for item in evidence:
        for each in matching(item, claims):
            if each.holds == item.contrary:
                balance.against.append(each)
            elif each.holds:
                balance.support.append(each)
    return balance


def page(claims: Sequence[Claim]) -> str:
    headlines = {text: weigh(evidence, claims) for text, evidence in HEADLINES.items()}
    tables = {
        number: weigh([Evidence(notebook, number)], claims)
        for number, (_, notebook) in TABLES.items()
        if number not in INPUT_TABLES
    }
    inputs = ["Inputs only: nothing to reproduce", "", ""]
    parts = [
        f"<!-- Do not edit. Regenerate with: {COMMAND} -->",
        "# Reproduction scoreboard",
        'How the results of Y. Huang, "Sampling via Gaussian Mixture Approximations" (2025) fare '
        "in [the notebooks](notebooks.md), whose stored outputs this page is generated from. "
        "A notebook gives a verdict on each claim that it tests. A headline or a table takes its "
        "verdict from the claims that bear on it: follow their links for the published value, "
        "ours and the reason.",
        _counts([headlines.values(), tables.values(), claims]),
        "The notebooks look hardest at doubtful claims, so these counts are no grade for the "
        "paper. Published times come from other code on other hardware: where a ranking by time is "
        "not reproduced, that casts no doubt on the seconds that the paper measured.",
        "## Headline claims",
        "These are from the abstract and the conclusion, in our words. The choice of the claims "
        "that bear on each is ours too. A claim that holds stands under *Against* if it is the "
        "paper's own report of a weakness.",
        _table(
            ["Claim", "Verdict", "For", "Against"],
            ([text, *balance.cells()] for text, balance in headlines.items()),
        ),
        "## Tables",
        "The verdict is on what the paper concludes from a table. Its numbers may be reproduced "
        "where a conclusion is not, and the reason then says so.",
        _table(
            ["Table", "Subject", "Verdict", "For", "Against"],
            (
                [str(number), subject, *(tables[number].cells() if number in tables else inputs)]
                for number, (subject, _) in TABLES.items()
            ),
        ),
        "## Every claim",
    ]
    for notebook in dict.fromkeys(each.notebook for each in claims):
        own = (_row(each) for each in claims if each.notebook == notebook)
        parts.append(f"### [{notebook.path.stem}](../notebooks/{notebook.path.name})")
        parts.append(_table(["Claim", "Published", "Ours", "Verdict and reason"], own))
    return "\n\n".join(parts) + "\n"


def _counts(groups: Sequence[Iterable[ClaimsForAndAgainst | Claim]]) -> str:
    counts = [Counter(each.verdict for each in group) for group in groups]
    rows = [
        [_bold(verdict), meaning, *(str(count[verdict] or "–") for count in counts)]
        for verdict, meaning in _MEANINGS.items()
        if verdict in VERDICTS or any(count[verdict] for count in counts)
    ]
    rows.append(["All", "", *(str(count.total()) for count in counts)])
    return _table(["Verdict", "Meaning", "Headlines", "Tables with results", "Claims"], rows)


def _row(claim: Claim) -> list[str]:
    heading = f'<a id="{claim.anchor}"></a>**{claim.label}**'
    return [
        f"{heading} ({claim.where})<br>{_plain(claim.claim)}",
        _plain(claim.published),
        _plain(claim.ours),
        f"{_bold(claim.verdict)}<br>{_plain(claim.reason)}",
    ]


def _links(claims: Iterable[Claim]) -> str:
    return ", ".join(f"[{each.label}](#{each.anchor})" for each in claims)


def _bold(verdict: str) -> str:
    return f"**{verdict.capitalize()}**"


def _plain(text: str) -> str:
    """Text that keeps to its cell of a Markdown table."""
    return " ".join(text.replace("|", "\\|").replace("<", "&lt;").split())


def _table(header: list[str], rows: Iterable[list[str]]) -> str:
    lines = [f"| {' | '.join(row)} |" for row in [header, *rows]]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", type=Path, help="the Markdown file to write")
    parser.parse_args().path.write_text(page(stored_claims()), encoding="utf-8")
