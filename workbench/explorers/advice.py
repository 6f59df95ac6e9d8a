"""A result's warnings as a page gives them. They are written for code, and a page has controls."""

import re
from collections.abc import Iterable
from typing import NamedTuple

_UNFINISHED = re.compile(r"The run is unfinished: (it was interrupted|it reached max_seconds)")
_CORRECT = re.compile(r"Use corrected\(\),")
_MIRROR = re.compile(r"; with projected descent, also try [^.]*")
_PYTHON = re.compile(r"^(?:Or use|Use|Raise|Run|Set|Give|Pass|Add)\b.*?(?:[a-z]=|\w_\w|\(\))")
_SENTENCE_END = re.compile(r"(?<=\.) (?=[A-Z])")
_PLAINLY = {
    "even after corrected()": "even after an importance correction",
    ": let it finish, with audit=True": "",
}


class Controls(NamedTuple):
    """What a page offers.

    Attributes
    ----------
    correction
        How to get the corrected draws, as the start of a sentence. Empty if there is no way.
    projected
        Whether projected descent is chosen, with a step size and mirror descent on offer.
    """

    correction: str = ""
    projected: bool = False


def reworded(warnings: Iterable[str], controls: Controls, *, stopped: bool) -> list[str]:
    """Every cause is kept. A remedy names a control, or says that it is for code, or is dropped."""
    return [
        _unfinished(stopped) if _UNFINISHED.match(warning) else _for_page(warning, controls)
        for warning in warnings
    ]


def _unfinished(stopped: bool) -> str:
    if stopped:
        return "The run is unfinished: you stopped it. For the whole run, press Run again."
    return "The run is unfinished: it reached this page's time limit. Choose cheaper settings."


def _for_page(warning: str, controls: Controls) -> str:
    for words, plainly in _PLAINLY.items():
        warning = warning.replace(words, plainly)
    if not controls.projected:
        warning = _MIRROR.sub("", warning)
    sentences = []
    for sentence in _SENTENCE_END.split(warning):
        if _CORRECT.match(sentence):
            if controls.correction:
                sentences.append(_CORRECT.sub(f"{controls.correction},", sentence))
        elif _PYTHON.match(sentence):
            sentences.append(f"In your own code: {sentence[0].lower()}{sentence[1:]}")
        else:
            sentences.append(sentence)
    return " ".join(sentences)
