"""tqdm's widget, made to leave a notebook's outputs when it closes."""

from typing import Any

from IPython.display import DisplayHandle
from tqdm.notebook import tqdm


class NotebookBar(tqdm):
    """A bar that clears its output. A hidden widget would be saved, and fail after a reload."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        self._output: Any = None
        super().__init__(*arguments, display=False, **options)

    def display(self, *arguments: Any, check_delay: bool = True, **options: Any) -> None:
        self.container.children[1].max = self.total or max(self.n, 1)  # tqdm sets it only once
        super().display(*arguments, check_delay=False, **options)
        if self._output is None and not self.disable and (check_delay or self.delay <= 0):
            self._output = DisplayHandle()
            self._output.display(self.container)

    def close(self) -> None:
        self.total = None  # or an unfinished bar stays, in red
        super().close()
        if self._output is not None:
            self._output.update({"text/plain": ""}, raw=True)
            self._output = None
