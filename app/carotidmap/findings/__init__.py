"""What a mapped study shows: change, its significance, and a trial's numbers."""
