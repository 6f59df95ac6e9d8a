"""Make the files behind the page's download buttons."""

import asyncio
import io
from typing import Any

from workbench.pages.markup import note
from workbench.viewer.presenter import ScenePresenter
from workbench.viewer.scene import Scene
from workbench.viewer.view import DOWNLOADS

_CONTENT = {"pdf": Scene.pdf, "csv": Scene.csv}


def connect_downloads(presenter: ScenePresenter) -> None:
    for button, (name, label) in zip(presenter.view.downloads, DOWNLOADS.items(), strict=True):
        button.callback = _callback(presenter, button, name, label)


def _callback(presenter: ScenePresenter, button: Any, name: str, label: str) -> Any:
    stem, suffix = name.split(".")

    async def download() -> io.BytesIO:
        """The file and its name are of the scene at the click, whatever has changed since."""
        scene, button.label = presenter.scene, "Preparing…"
        try:
            if scene is None:
                raise ValueError("The page shows no posterior.")
            content = await asyncio.to_thread(_CONTENT[suffix], scene)
        except Exception as error:
            reasons = presenter.view.reasons
            words = note("bad", "The download failed.", [str(error)])
            presenter.apply([reasons.showing(reasons.html + words)])
            raise
        finally:
            button.label = label
        button.filename = scene.file_name(stem, suffix)
        return io.BytesIO(content)

    return download
