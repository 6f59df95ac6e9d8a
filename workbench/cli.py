"""The `workbench` command."""

import argparse
import ast
import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from workbench.results.optional import require

_FAILED, _INTERRUPTED = 1, 130


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command. The status is 0 for success, 1 for a failure and 2 for a wrong request."""
    parser = argparse.ArgumentParser(prog="workbench", allow_abbrev=False)
    commands = parser.add_subparsers(title="commands", dest="command", required=True)
    _add_reproduce(commands)
    options = parser.parse_args(arguments)
    try:
        return options.run(options)
    except ModuleNotFoundError as error:
        print(error, file=sys.stderr)
        return _FAILED
    except KeyboardInterrupt:
        print("Interrupted. What had finished is kept.", file=sys.stderr)
        return _INTERRUPTED


def _add_reproduce(commands: Any) -> None:
    summary = "run the notebooks, and write out their figures and figures of merit"
    parser = commands.add_parser("reproduce", help=summary, description=summary, allow_abbrev=False)
    parser.set_defaults(run=_reproduce, refuse=parser.error)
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


def _reproduce(options: argparse.Namespace) -> int:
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
    return _FAILED if failed else 0


def _value(text: str) -> Any:
    """A number, a list, None and the like as Python reads them, and anything else as a string."""
    try:
        return json.loads(json.dumps(ast.literal_eval(text)))
    except (ValueError, SyntaxError, TypeError):
        return text


if __name__ == "__main__":
    sys.exit(main())
