"""`workbench view`: explore saved results, or follow a job by its checkpoint."""

import argparse
import sys
from functools import partial

from workbench.cli import listening
from workbench.engine.results.optional import require

SUMMARY = "explore saved results in a browser, or follow a running job by its checkpoint"


def add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("files", nargs="+", metavar="FILE", help="a file from result.save(), or a checkpoint")
    add("--port", type=int, default=0, help="where to listen on this computer (default: any free)")
    add("--no-browser", action="store_true", help="print the address, but open no browser")


def run(options: argparse.Namespace) -> int:
    if not 0 <= options.port < 2**16:
        options.refuse(f"--port must be a whole number from 0 to 65535, not {options.port}.")
    port = listening.free_port(listening.LOOPBACK, options.port)
    for library in ("panel", "holoviews"):
        require(library, "lab")
    from workbench.viewer import PosteriorExplorer, files, server

    try:
        make_explorer = partial(PosteriorExplorer, files.open_files(options.files))
        make_explorer()  # what cannot be shown is better told here than by a blank page
    except ValueError as error:
        print(error, file=sys.stderr)
        return 1
    server.serve(make_explorer, port, not options.no_browser)
    return 0
