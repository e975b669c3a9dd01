"""Tests and estimates on arrays."""
