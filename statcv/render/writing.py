"""Write a file whole or not at all, and never over an input."""

from __future__ import annotations

import os
import secrets
import shutil
from collections.abc import Iterable
from pathlib import Path

from statcv.base.errors import StatcvError


def write_file(path: str | os.PathLike[str], content: bytes) -> None:
    """Write a file atomically, so that a failure leaves an earlier file of that name as it was."""
    target = Path(path).expanduser()
    try:
        if target.exists() and not target.is_file():  # a device or a pipe must not be replaced
            target.write_bytes(content)
        else:
            _replace(target.resolve(), content)
    except OSError as error:
        raise StatcvError(
            f"Cannot write {path} ({error.strerror}). Check its folder and permissions."
        ) from error


def _replace(target: Path, content: bytes) -> None:
    draft = target.with_name(f".statcv-{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("xb") as stream:
            stream.write(content)
            stream.flush()
            os.fsync(stream.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        os.replace(draft, target)
    finally:
        draft.unlink(missing_ok=True)


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path]) -> None:
    """Refuse, before any work is done, outputs that would fail or destroy something."""
    sources, seen = [path for path in inputs if path.is_file()], set()
    for path in (path.expanduser() for path in outputs if path is not None):
        if path.is_dir():
            raise StatcvError(f"Cannot write {path}: it is a folder. Name a file in it.")
        if not path.parent.is_dir():
            raise StatcvError(f"Cannot write {path}: there is no folder {path.parent}. Make it first.")
        if path.exists() and any(path.samefile(source) for source in sources):
            raise StatcvError(f"{path} is an input, and would be overwritten. Choose another name.")
        if path.resolve() in seen:
            raise StatcvError(f"{path} is named for two outputs. Give each its own file.")
        seen.add(path.resolve())
