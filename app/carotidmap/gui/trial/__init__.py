"""The Trial workspace: the numbers that a trial reports."""
