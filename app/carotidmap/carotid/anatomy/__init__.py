"""From tracings to a scan: the axis, the bifurcation and the branches."""
