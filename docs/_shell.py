"""A %%sh for the manual. IPython's own sends output in pieces, which the build puts on separate lines."""

import subprocess

from IPython.core.magic import register_cell_magic


@register_cell_magic
def sh(line: str, cell: str) -> None:
    """Run the cell in a shell, and fail the build if a command fails."""
    print(subprocess.run(["sh", "-ec", cell], stdout=subprocess.PIPE, text=True, check=True).stdout, end="")
