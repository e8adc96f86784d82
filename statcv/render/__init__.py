"""Presentation: plain tables and arrays in, text and plots out."""
