"""Measure the size, power and coverage of statcv's tests and intervals on seeded simulated data.

Prints Markdown tables of percentages, a row as each cell finishes, and exits with 1 if a target is missed.
"""

import argparse
import re
import sys

from calibration_cells import SECTIONS
from calibration_measures import percentages


def misses(name, targets, found):
    return [
        f"{name}: {measure} is {found[measure]:g}%, outside {least} to {greatest}%"
        for measure, (least, greatest) in targets.items()
        if not least <= found[measure] <= greatest
    ]


def print_row(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def run_section(section, cells, datasets, seed):
    print(f"\n### {section.title}\n")
    print_row("Setting", "Data sets", *section.columns)
    print_row(":--", *["--:"] * (1 + len(section.columns)))
    missed = []
    for cell in cells:
        count = datasets or cell.datasets
        rows = percentages(section.measure, cell, count, seed)
        for pair in cell.pairs:
            name, found = ": ".join(filter(None, (cell.name, pair.name))), rows[pair.name]
            print_row(name, str(count), *(f"{found[column]:.1f}" for column in section.columns))
            missed += misses(name, pair.targets, found)
    return missed


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--datasets", type=int, help="data sets a cell; by default at least 1,000 where there is a target"
    )
    parser.add_argument(
        "--seed", type=int, default=0, help="tune a method on any seed but 0, which is published"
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
        miss
        for section, cells in chosen
        if cells
        for miss in run_section(section, cells, options.datasets, options.seed)
    ]
    for miss in missed:
        print(f"\nMissed: {miss}")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
