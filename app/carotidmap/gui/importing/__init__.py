"""Loose files made into a manifest."""
