"""Label volumes and images."""
