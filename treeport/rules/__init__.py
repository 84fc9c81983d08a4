"""A model as rules for people: conditions, evidence, summaries and explanations."""
