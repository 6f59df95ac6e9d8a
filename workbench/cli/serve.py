"""`workbench serve`: the gallery of demos, which needs no clone."""

import argparse
import signal
import socket
import sys
import threading
import webbrowser

from workbench.cli import listening
from workbench.engine.results.optional import require

SUMMARY = "open the gallery of demos in a browser"

_PORT = 5006
_THIS_COMPUTER = (listening.LOOPBACK, "localhost")
_EVERY_INTERFACE = "0.0.0.0"


def add_options(parser: argparse.ArgumentParser) -> None:
    listening.add_options(parser, str(_PORT))


def run(options: argparse.Namespace) -> int:
    address = options.address
    if ":" in address:  # Bokeh cannot list an IPv6 address as an origin
        options.refuse(f"--address takes a host name or an IPv4 address alone, not {address!r}.")
    port = listening.free_port(address, _PORT if options.port is None else options.port)
    panel = require("panel", "lab")
    require("holoviews", "lab")
    hosts = _hosts(address)
    server = panel.serve(
        _fill_page,
        address=address,
        port=port,
        websocket_origin=[f"{host}:{port}" for host in hosts],
        start=False,
        show=False,
        verbose=False,
    )
    # Ctrl-C is the proper way to end. Panel 1.11 handles it only in a server that it starts itself.
    loop = server.io_loop.asyncio_loop
    signal.signal(signal.SIGINT, lambda *_: loop.call_soon_threadsafe(server.io_loop.stop))
    if address not in _THIS_COMPUTER:
        print(f"There is no password: whoever can reach {address} can use it.", file=sys.stderr)
    url = f"http://{hosts[0]}:{port}/"
    print(f"The gallery is at {url} until you press Ctrl-C.", flush=True)
    server.start()
    if not options.no_browser:
        # A browser may not return until it is closed, and the page must be served meanwhile.
        threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()
    server.io_loop.start()
    return 0


def _hosts(address: str) -> list[str]:
    """The names under which the page works, the best first. Other sites cannot connect to it."""
    own = socket.gethostname() if address == _EVERY_INTERFACE else address
    return list(dict.fromkeys([own.lower(), *_THIS_COMPUTER]))


def _fill_page() -> None:
    """Give the visitor a gallery of their own."""
    from workbench.explorers.gallery import Gallery

    gallery = Gallery()
    gallery.__panel__().server_doc(title=gallery.title)
