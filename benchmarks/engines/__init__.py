"""One module for each engine in the race."""
