"""What a group of people has in common."""
