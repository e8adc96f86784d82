"""Saved runs: a documented JSON format, and running one again."""

from statcv.runfile.envelope import load, save

__all__ = ["load", "save"]
