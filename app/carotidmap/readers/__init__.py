"""Files to manifests, contours and meshes."""
