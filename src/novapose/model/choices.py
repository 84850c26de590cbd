"""The named choices in making a model. The command reads them, so this module imports nothing heavy."""

from typing import Literal

Source = Literal["exact", "scaled", "deformed", "view", "learned"]  # how a model came about
MeshFit = Literal["none", "scale", "deform"]  # how far a mesh of unknown units may be changed
