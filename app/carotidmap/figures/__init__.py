"""Colour scales, 3D scenes, publication figures and reports."""
