"""What is drawn, for the window and the page alike: surfaces, flat maps and cross-sections."""
