"""The race of file formats."""
