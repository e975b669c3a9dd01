"""The Optimisation workspace: how the correspondence was found, and how good it is."""
