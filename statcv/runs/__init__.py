"""Saved runs: a documented JSON format, and running one again."""

from statcv.runs.files import load, save

__all__ = ["load", "save"]
