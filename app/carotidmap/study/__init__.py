"""The pipeline, its results, the project file and data exports."""
