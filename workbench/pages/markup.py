"""Tiles of numbers and coloured notes, as HTML."""

from collections.abc import Sequence
from html import escape


def tile(label: str, value: str, detail: str = "", *, current: bool = False) -> str:
    return (
        f'<div class="tile{" current" * current}"><span class="quiet">{escape(label)}</span>'
        f'<b>{escape(value)}</b><span class="quiet">{escape(detail)}</span></div>'
    )


def tiles(*made: str) -> str:
    return f'<div class="tiles">{"".join(made)}</div>'


def stack(*made: str) -> str:
    return f'<div class="stack">{"".join(made)}</div>'


def note(kind: str, heading: str, points: Sequence[str] = ()) -> str:
    """`kind` is "good", "bad" or "open"."""
    listed = "".join(f"<li>{escape(point)}</li>" for point in points)
    body = f"<ul>{listed}</ul>" if len(points) > 1 else "".join(f" {escape(p)}" for p in points)
    return f'<div class="note {kind}"><b>{escape(heading)}</b>{body}</div>'
