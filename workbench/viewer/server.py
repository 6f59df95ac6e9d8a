"""Serve an explorer on loopback. There is no password, so no other address is offered."""

import signal
import socket
import threading
import webbrowser
from collections.abc import Callable
from html import escape
from typing import Any

import panel as pn

from workbench.pages import layout

_HOSTS = ("127.0.0.1", "localhost")


def serve(make_explorer: Callable[[], Any], port: int, open_browser: bool) -> None:
    """Give each visitor an explorer of their own, until Ctrl-C. Port 0 picks a free one."""

    def fill_page() -> None:
        explorer = make_explorer()
        heading = layout.text(f'<p class="line intro"><b>{escape(explorer.title)}</b></p>', "title")
        content = layout.column(heading, explorer, padding="8px 20px", gap="6px")
        content.server_doc(title=f"{explorer.title} · GMA workbench")

    if not port:
        with socket.create_server((_HOSTS[0], 0)) as probe:
            port = probe.getsockname()[1]
    server: Any = pn.serve(
        fill_page,
        address=_HOSTS[0],
        port=port,
        websocket_origin=[f"{host}:{port}" for host in _HOSTS],
        start=False,
        show=False,
        verbose=False,
    )
    loop, url = server.io_loop.asyncio_loop, f"http://{_HOSTS[0]}:{port}/"
    before = signal.signal(signal.SIGINT, lambda *_: loop.call_soon_threadsafe(server.io_loop.stop))
    print(f"The explorer is at {url} until you press Ctrl-C.", flush=True)
    server.start()
    if open_browser:
        # A browser may not return until it is closed, and the page must be served meanwhile.
        threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()
    try:
        server.io_loop.start()
    finally:
        signal.signal(signal.SIGINT, before)
        server.unlisten()
