"""Drawing with Matplotlib: a page, and what each layout puts on it."""
