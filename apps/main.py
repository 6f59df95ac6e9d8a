"""The gallery that `panel serve apps/` serves. Its demos are listed in `workbench.explorers`."""

from workbench.explorers.gallery import Gallery

# No template, since most ask for web fonts and the page must work offline.
gallery = Gallery()
gallery.servable(title=gallery.title)
