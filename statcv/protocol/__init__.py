"""The types through which a model meets the rest of statcv."""
