"""A folder of Parquet files as one lazy table, which may be far larger than memory."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import pandas as pd

from statcv.base.errors import StatcvError, listing
from statcv.base.extras import library

_EXTENSIONS = (".parquet", ".parq", ".pq")


def parquet_files(folder: Path) -> list[Path]:
    """As Arrow does, this passes over names that begin with a dot or an underscore."""
    found = (path for path in sorted(folder.rglob("*")) if path.suffix in _EXTENSIONS and path.is_file())
    return [path for path in found if not any(part[0] in "._" for part in path.relative_to(folder).parts)]


def read_folder(folder: Path, **options: Any) -> Any:
    """A Dask DataFrame. As in a single file, text loses its outer spaces, and empty text is missing."""
    if options:
        raise StatcvError(f"{folder} is a folder, so {listing(options)} cannot apply. Leave that out.")
    if not (files := parquet_files(folder)):
        raise StatcvError(f"Cannot read {folder}. It is a folder with no .parquet files. Name a file in it.")
    read_schema = library("pyarrow.parquet", "dask").read_schema
    names: dict[frozenset[str], Path] = {}
    try:
        for path in files:
            names.setdefault(frozenset(read_schema(path).names), path)
        path, data = folder, library("dask.dataframe", "dask").read_parquet(folder)
    except StatcvError:
        raise
    except (OSError, ValueError, TypeError) as error:
        raise StatcvError(f"Cannot read {path} ({error}). Write it again, or remove it.") from error
    if len(names) > 1:
        (own, first), (others, second) = list(names.items())[:2]
        raise StatcvError(
            f"Cannot read {folder} as one table: {first} and {second} differ in the columns "
            f"{listing(sorted(own ^ others))}. Keep one table in a folder."
        )
    for name, dtype in data.dtypes.items():
        if isinstance(dtype, pd.StringDtype):
            text = data[name].str.strip()
            data[name] = text.mask((text == "").fillna(False))
    return data
