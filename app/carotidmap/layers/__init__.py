"""Coupled surfaces on a disk, a sphere or a closed curve."""
