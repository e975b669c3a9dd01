"""The name of a region that is drawn in the Group workspace."""

DRAWN = "Drawn"
