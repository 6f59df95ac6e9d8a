"""Keep a name as it was written, where LaTeX, HTML or a spreadsheet would misread it."""

import html
import re
import unicodedata
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

DOLLAR = re.compile(r"(?<!\\)\$")

_COMMAND = re.compile(r"\\(?:[A-Za-z]+|.)")
_GROUP = re.compile(r"\{([^{}]*)\}")
_MISUSED = re.compile(r"[%#&$\\{}]|[_^]\s*(?:[_^]|$)|([_^])\s*\w\s*(?:[_^]\s*\w\s*)?\1")
_MATHJAX_START = re.compile(r"[$\\]")
_SPREADSHEET_START = ("=", "+", "-", "@", "\t", "\r")
_ESCAPED = {letter: f"\\{letter}" for letter in "%#&$_{}"}
_IN_TEXT = _ESCAPED | {
    "\\": r"\textbackslash{}",
    "^": r"\^{}",
    "~": r"\~{}",
    **{letter: f"${letter}$" for letter in "<>|"},
}
# Matplotlib lacks \&, and GetDist's files take # for a comment and ! for a backslash.
_IN_A_FORMULA = _ESCAPED | {
    "\\": r"\backslash ",
    "^": r"\wedge ",
    "~": r"\sim ",
    **dict.fromkeys(" &#!\n", r"\;"),
}
_GREEK_CAPITALS = [
    "Gamma",
    "Delta",
    "Theta",
    "Lambda",
    "Xi",
    "Pi",
    "Sigma",
    "Upsilon",
    "Phi",
    "Psi",
    "Omega",
]
_LATIN_LOOKALIKES = dict(
    zip(
        [
            "Alpha",
            "Beta",
            "Epsilon",
            "Zeta",
            "Eta",
            "Iota",
            "Kappa",
            "Mu",
            "Nu",
            "Omicron",
            "Rho",
            "Tau",
            "Chi",
        ],
        "ABEZHIKMNOPTX",
        strict=True,
    )
)
_NUMBER = re.compile(r"[+-](?:(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?|inf)")


def is_formula(source: str) -> bool:
    """Whether LaTeX's braces, subscripts and reserved characters are in order."""
    source = _COMMAND.sub("x", source)
    while group := _GROUP.search(source):
        if _MISUSED.search(group[1]):
            return False
        source = f"{source[: group.start()]}x{source[group.end() :]}"
    return bool(source.strip()) and not _MISUSED.search(source)


def split_formulas(text: str) -> list[str]:
    """Plain text and `$...$` formulas in turn, or just `text` if a dollar sign delimits none."""
    parts = DOLLAR.split(text)
    if len(parts) % 2 == 0:
        return [text]
    for before, formula, after in zip(parts[:-1:2], parts[1::2], parts[2::2], strict=True):
        # As in "US$/AU$", "$ per $" and "$5-$10".
        money = before[-1:].isalpha() or formula != formula.strip() or after[:1].isdigit()
        if not is_formula(formula) or (money and not re.search(r"[\\_^]", formula)):
            return [text]
    return parts


def latex_text(text: str) -> str:
    """LaTeX in which the formulas stay as they are, and all else prints as it was written."""
    return "".join(
        f"${part}$" if index % 2 else "".join(map(_latex_letter, " ".join(part.splitlines())))
        for index, part in enumerate(split_formulas(text))
    )


def latex_formula(text: str) -> str:
    """`latex_text` for use between dollar signs, in the subset that Matplotlib typesets too."""

    def upright(part: str) -> str:
        letters = (_IN_A_FORMULA.get(each) or _greek(each) or each for each in part)
        return rf"\mathrm{{{''.join(letters)}}}" if part else ""

    parts = split_formulas(text)
    if len(text) == 1 and text.isalpha():
        return _greek(text) or text
    return "".join(part if index % 2 else upright(part) for index, part in enumerate(parts))


def _latex_letter(letter: str) -> str:
    return f"${command}$" if (command := _greek(letter)) else _IN_TEXT.get(letter, letter)


def _greek(letter: str) -> str | None:
    """pdfLaTeX cannot read a Greek letter, and has no command for one that looks Latin."""
    match = re.fullmatch(r"GREEK (SMALL|CAPITAL) LETTER (\w+)", unicodedata.name(letter, ""))
    if match is None:
        return None
    name, small = match[2].replace("LAMDA", "LAMBDA").capitalize(), match[1] == "SMALL"
    if name in _GREEK_CAPITALS or (small and name in _LATIN_LOOKALIKES and name != "Omicron"):
        return rf"{{\{name.lower() if small else name}}}"
    latin = _LATIN_LOOKALIKES.get(name)
    return latin and (latin.lower() if small else latin)


def html_text(text: str) -> str:
    """Escaped HTML, in which MathJax typesets the formulas and nothing else."""
    return "".join(
        f"<span>${html.escape(part)}$</span>" if index % 2 else _plain_html(part)
        for index, part in enumerate(split_formulas(text))
    )


def _plain_html(text: str) -> str:
    if not _MATHJAX_START.search(text):
        return html.escape(text)
    return f'<span class="tex2jax_ignore mathjax_ignore">{html.escape(text)}</span>'


def html_table(table: "pd.DataFrame", **options: Any) -> str:
    """`DataFrame.to_html`, with every label and cell of text passed through `html_text`."""

    def shown(value: Any) -> Any:
        return value if isinstance(value, int | float) or value is None else html_text(str(value))

    safe = _with_text_mapped(table, shown).rename(columns=shown, index=shown)
    safe.index.names = [shown(name) for name in safe.index.names]
    return safe.to_html(escape=False, **options)


def csv_text(table: "pd.DataFrame") -> str:
    """CSV without the index. Text that a spreadsheet would evaluate gets a leading apostrophe."""

    def name(value: Any) -> Any:
        return f"'{value}" if str(value).startswith(_SPREADSHEET_START) else value

    def cell(value: Any) -> Any:
        return name(value) if isinstance(value, str) and not _NUMBER.fullmatch(value) else value

    # Python's csv module quotes a carriage return only if the line terminator holds one.
    safe = _with_text_mapped(table, cell).rename(columns=name)
    return safe.to_csv(index=False, lineterminator="\r\n")


def _with_text_mapped(table: "pd.DataFrame", function: Any) -> "pd.DataFrame":
    mapped = table.copy()
    for place, dtype in enumerate(table.dtypes):
        if dtype.kind in "OU":
            mapped.isetitem(place, table.iloc[:, place].astype(object).map(function))
    return mapped
