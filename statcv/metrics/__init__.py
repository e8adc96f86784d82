"""How held-out predictions are scored. A new metric is one entry in `builtin`."""
