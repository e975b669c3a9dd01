"""Figures, reports and data, out of the window."""
