"""Whole analyses: from settings in a TOML file or on the command line to a report."""
