"""A figure as a list of marks, and those marks as pixels, as a PDF and as a Matplotlib figure."""
