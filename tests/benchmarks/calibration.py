"""Measure the size, power and coverage of statcv's tests and intervals on seeded simulated data.

Prints Markdown tables of percentages, a row as each cell finishes, and exits with 1 if a target is missed.
"""

import argparse
import re
import sys

from calibration_cells import SECTIONS
from calibration_measures import percentages


def misses(cell, found):
    return [
        f"{cell.name}: {measure} is {found[measure]:g}%, outside {least} to {greatest}%"
        for measure, (least, greatest) in cell.targets.items()
        if not least <= found[measure] <= greatest
    ]


def print_row(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def run_section(section, cells, datasets):
    print(f"\n### {section.title}\n")
    print_row("Setting", "Data sets", *section.columns)
    print_row(":--", *["--:"] * (1 + len(section.columns)))
    missed = []
    for cell in cells:
        count = datasets or cell.datasets
        found = percentages(section.measure, cell, count)
        print_row(cell.name, str(count), *(f"{found[c]:.1f}" if c in found else "" for c in section.columns))
        missed += misses(cell, found)
    return missed


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--datasets", type=int, help="data sets a cell; by default 2,000 where there is a target"
    )
    parser.add_argument(
        "--cells", default="", help="a regular expression, searched for in 'section title: cell name'"
    )
    options = parser.parse_args(arguments)
    chosen = [
        (
            section,
            [cell for cell in section.cells if re.search(options.cells, f"{section.title}: {cell.name}")],
        )
        for section in SECTIONS
    ]
    if not any(cells for _, cells in chosen):
        parser.error(f"no cell matches {options.cells!r}")
    missed = [
        miss for section, cells in chosen if cells for miss in run_section(section, cells, options.datasets)
    ]
    for miss in missed:
        print(f"\nMissed: {miss}")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
