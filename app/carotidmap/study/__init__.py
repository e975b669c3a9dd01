"""A study, read and then mapped: its landmarks are placed and optimised."""
