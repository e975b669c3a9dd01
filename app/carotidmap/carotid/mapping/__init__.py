"""From a scan to the L-shaped template: unfolding, thickness and the pairing of visits."""
