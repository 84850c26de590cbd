"""Fitting a mesh of unknown size or rough shape to a view, and naming what disagrees."""
