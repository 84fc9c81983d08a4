"""Rules as text, tables, pictures and a report."""
