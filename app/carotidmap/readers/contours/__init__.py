"""Closed contours, from tables and markups."""
