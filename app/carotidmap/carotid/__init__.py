"""Bifurcation anatomy, wall thickness and the arc-length map."""
