"""The project file and the data exports."""
