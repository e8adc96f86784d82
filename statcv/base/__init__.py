"""Errors, notes, argument checks and other small tools that every layer uses."""
