"""The app that `panel serve apps/` serves."""

import panel as pn

from workbench.explorers import WGMAExplorer

pn.extension()

# Unlike most of Panel's templates, this one asks for no web font, so the page works offline.
pn.template.BootstrapTemplate(
    title="GMA workbench: weights-only GMA", header_background="#0072b2", main=[WGMAExplorer()]
).servable()
