"""A data frame's columns, cleaned once for a run."""
