"""The race of OpenStreetMap loads."""
