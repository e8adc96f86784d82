"""Cross-validation for R-style formulas: `cv` one model, `compare` several, `tune` a parameter."""

import lazy_loader

__version__ = "0.1.0"

# The public names are in __init__.pyi. Each is imported on first use, so `statcv --help` is quick.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
