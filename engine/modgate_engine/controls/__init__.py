"""`controls.toml`: a team's policy as lists, which become the data of one family of Rego rules."""

FILE_NAME = "controls.toml"
DATA_VERSION = 1
"""Of `data.controls`. Raise it when the data or `controls.rego` changes what `lookup.py` relies on."""
