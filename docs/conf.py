"""Sphinx settings. The source folder is the repository, so its relative links work in the site."""

import inspect
import re
from importlib import metadata

from sphinx.util.inspect import stringify_signature

project = html_title = "gma-workbench"
release = metadata.version(project)

extensions = [
    "myst_nb",
    "sphinx.ext.autodoc",
    "sphinx.ext.napoleon",
    "sphinx_copybutton",
    "sphinx_external_toc",
]
include_patterns = [
    "README.md",
    "data/README.md",
    "docs/*.md",
    "docs/api/*.rst",
    "notebooks/*.ipynb",
]
exclude_patterns = [".*", "site"]
external_toc_path = "docs/_toc.yml"
use_multitoc_numbering = False

myst_enable_extensions = ["attrs_inline", "dollarmath"]
myst_dmath_double_inline = True
myst_heading_anchors = 6
smartquotes_action = "D"  # dashes only, since quoted words are often Python strings
nb_execution_mode = "off"

default_role = "literal"
add_module_names = False
toc_object_entries_show_parents = "hide"
autodoc_typehints = "none"
autodoc_member_order = "bysource"
autodoc_default_options = {
    # Only the package's own modules call these.
    "exclude-members": "as_prior_factor, fault, fit_weights, from_roots, gradient_at, "
    "pair_tables, score_bank, wrap",
}
napoleon_google_docstring = False
napoleon_use_param = napoleon_use_rtype = napoleon_attr_annotations = False
napoleon_custom_sections = [("Attributes", "params_style")]

html_theme = "furo"
html_show_copyright = html_copy_source = html_domain_indices = False
html_theme_options = {"light_css_variables": {"code-font-size": "78%"}}
html_css_files = ["manual.css"]
html_static_path = ["_static"]


def adapt_page(app, name, source):
    """Add the MyST markup that would show as clutter on GitHub and in JupyterLab."""
    if name == "docs/reference":  # link each module to its API page, in place of its source
        source[0] = re.sub(r"\[`([\w.]+)`\]\([^)]+\.py\)", r"[`\1`](api/\1.rst)", source[0])
    if name == "docs/scoreboard":  # Sphinx cannot check a link to an anchor in raw HTML
        source[0] = re.sub(r'<a id="([^"]+)"></a>', r"[]{#\1}", source[0])
    if name == "docs/sampling":  # the search ranks a main index entry first
        source[0] = source[0].replace("\n", "\n```{index} ! wb.sample\n```\n", 1)


def escape_prose(app, what, name, obj, options, lines):
    """Keep |x| from being read as a substitution, and the words before a colon as a type."""
    lines[:] = [re.sub(r"(`.*?`|>>>.*)|\|", lambda match: match[1] or r"\|", s) for s in lines]
    if what in ("attribute", "data", "property") and lines and ":" in lines[0]:
        lines[0] = f": {lines[0]}"


def correct_signature(app, what, name, obj, options, signature, returns):
    """Show the settings that a sampler's `__new__` hides, and a default module by its name."""
    if what == "class" and signature == "(*args, **kwargs)":
        _, *settings = inspect.signature(obj.__init__).parameters.values()
        signature = stringify_signature(inspect.Signature(settings), show_annotation=False)
    if signature:
        return re.sub(r"<module '(\w+)'.*?>", r"\1", signature), returns
    return None


def skip_tuple_fields(app, what, name, obj, skip, options):
    """Python gives each field of a NamedTuple a docstring that says nothing."""
    return str(obj.__doc__).startswith("Alias for field number") or None


def setup(app):
    app.connect("source-read", adapt_page)
    app.connect("autodoc-process-docstring", escape_prose, priority=400)  # before Napoleon
    app.connect("autodoc-process-signature", correct_signature)
    app.connect("autodoc-skip-member", skip_tuple_fields)
