"""The `workbench` command. Each subcommand is a module with `SUMMARY`, `add_options` and `run`."""

import argparse
import sys
from collections.abc import Sequence
from importlib.metadata import version

from workbench.cli import lab, reproduce, serve, view

_COMMANDS = {"lab": lab, "serve": serve, "view": view, "reproduce": reproduce}
_FAILED, _INTERRUPTED = 1, 130


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command. The status is 0 for success, 1 for a failure and 2 for a wrong request."""
    options = _parser().parse_args(arguments)
    try:
        return options.run(options)
    except (ModuleNotFoundError, OSError) as error:
        print(error, file=sys.stderr)
        return _FAILED
    except KeyboardInterrupt:
        print("Interrupted. What had finished is kept.", file=sys.stderr)
        return _INTERRUPTED


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="workbench",
        description="The notebooks and demos of Gaussian Mixture Approximation.",
        allow_abbrev=False,
    )
    release = f"gma-workbench {version('gma-workbench')}"
    parser.add_argument("--version", action="version", version=release)
    commands = parser.add_subparsers(title="commands", dest="command", required=True)
    for name, module in _COMMANDS.items():
        command = commands.add_parser(
            name, help=module.SUMMARY, description=module.SUMMARY, allow_abbrev=False
        )
        command.set_defaults(run=module.run, refuse=command.error)
        module.add_options(command)
    return parser
