"""Simulated phantoms and cohorts with known truth."""
