"""The image viewer, which the Subject and Review workspaces share."""
