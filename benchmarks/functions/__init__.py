"""Races each spatial function against DuckDB and SedonaDB."""
