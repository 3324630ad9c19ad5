"""What it costs to change a table, measured against loading it afresh."""
