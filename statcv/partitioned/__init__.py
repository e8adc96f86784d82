"""Cross-validation of a Dask DataFrame, from sums over its partitions. `study` gives the outline."""

from typing import TYPE_CHECKING

import lazy_loader

if TYPE_CHECKING:
    from statcv.partitioned import results, study, verbs

__all__ = ["results", "study", "verbs"]
# A run in memory need not wait for these to load.
__getattr__ = lazy_loader.attach(__name__, __all__)[0]
