"""`workbench reproduce`: run the notebooks in a batch."""

import argparse
import ast
import json
import sys
from pathlib import Path
from typing import Any

from workbench.engine.results.optional import require

SUMMARY = "run the notebooks, and write out their figures and figures of merit"


def add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help="notebooks, such as moon (default: all)")
    add("--scale", choices=["quick", "paper"], help="the size of the runs (default: paper)")
    add("--out", type=Path, metavar="DIR", help="where to write (default: reproduced)")
    add(
        *("-p", "--parameter"),
        nargs=2,
        action="append",
        default=[],
        metavar=("NAME", "VALUE"),
        help="set a parameter in each chosen notebook that has it",
    )
    add("--jobs", type=int, default=2, metavar="N", help="notebooks at a time (default: 2)")
    add("--notebooks", type=Path, metavar="DIR", help="a folder of notebooks (default: ours)")
    add("--in-place", action="store_true", help="store fresh outputs in the notebooks instead")
    add("--list", action="store_true", help="list the notebooks and their parameters instead")


def run(options: argparse.Namespace) -> int:
    require("papermill", "lab")
    from workbench.reproduce import batch, catalogue

    parameters = {name: _value(text) for name, text in options.parameter}
    if options.jobs < 1:
        options.refuse(f"--jobs must be at least 1, not {options.jobs}.")
    if "scale" in parameters:
        options.refuse("Give the scale as --scale quick or --scale paper.")
    if options.in_place and (options.out or parameters or options.scale == "quick"):
        options.refuse("--in-place runs the notebooks as they stand: no --out, --scale or -p.")
    out, scale = options.out or Path("reproduced"), options.scale or "paper"
    try:
        notebooks = catalogue.select(options.names, options.notebooks)
        if options.list:
            print(*(f"{n.name:24}{', '.join(n.parameters())}" for n in notebooks), sep="\n")
            return 0
        if options.in_place:
            outcomes = batch.refresh(notebooks, jobs=options.jobs)
        else:
            outcomes = batch.reproduce(
                notebooks, out, scale=scale, parameters=parameters, jobs=options.jobs
            )
    except catalogue.UsageError as error:
        options.refuse(str(error))
    failed = [outcome for outcome in outcomes if outcome.failure]
    for outcome in failed:
        print(f"{outcome.notebook.path.name} failed: {outcome.failure}", file=sys.stderr)
    where = "" if options.in_place else f" The output is in {out}."
    print(f"{len(outcomes) - len(failed)} of {len(outcomes)} notebooks passed.{where}")
    return 1 if failed else 0


def _value(text: str) -> Any:
    """A number, a list, None and the like as Python reads them, and anything else as a string."""
    try:
        return json.loads(json.dumps(ast.literal_eval(text)))
    except (ValueError, SyntaxError, TypeError):
        return text
