"""Sphinx's settings for the manual. `make docs` builds it."""

import xailogic

project = "xailogic"
release = xailogic.__version__

extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.autosummary", "numpydoc"]
html_theme = "furo"
html_title = "xailogic"
html_show_copyright = False
default_role = "code"

# Links such as `audits.md#radius` work both on the site and in a repository's own viewer.
myst_heading_anchors = 3

templates_path = ["templates"]
exclude_patterns = ["templates"]
# The docstrings give each parameter's type in words.
autodoc_typehints = "none"
autodoc_member_order = "bysource"
numpydoc_show_class_members = False
numpydoc_attributes_as_param_list = True
