"""Masks of objects: from a click, a box, a backdrop, a looser mask or an expected pose."""
