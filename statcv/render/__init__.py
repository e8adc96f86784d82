"""Rendering of plain tables and arrays as text and plots."""
