"""Races Quadlake against its peers. docs/performance.md has the method."""
