"""One artery at a time: its visits, its change, and any point in detail."""
