"""The Review workspace: each scan's anatomy, and a reviewer's corrections to it."""
