"""Clinical tables, and statistics with the patient as the unit."""
