"""Time statcv against its peers in one run, and check that their answers agree.

statcv is timed from the formula and the DataFrame; scikit-learn is handed a ready matrix. All use
the same number of threads. Exits non-zero if an answer differs or a required ratio is missed.
"""

import argparse
import os
import sys
import warnings

import speed_cases
import speed_in_r
import speed_scaling
import threadpoolctl
from tabulate import tabulate
from timing import best_time


def race(case):
    """One row of the table, and whether it passes."""
    ours, answer = best_time(case.ours)
    theirs, reference = best_time(case.peer)
    ratio, agrees = theirs / ours, case.agrees(answer, reference)
    required = "" if case.required is None else f"{case.required:.2g}x"
    row = [
        case.work,
        case.peer_name,
        f"{ours * 1e3:,.1f} ms",
        f"{theirs * 1e3:,.0f} ms",
        f"{ratio:.{1 + (ratio < 1)}f}x",
        required,
    ]
    return [*row, "yes" if agrees else "NO"], agrees and ratio >= (case.required or 0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", help="run only the rows whose work has one of these words")
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    args = parser.parse_args()
    warnings.simplefilter("ignore")

    def wanted(name):
        return not args.only or any(word.lower() in name.lower() for word in args.only)

    with threadpoolctl.threadpool_limits(args.threads):
        races = [race(case) for case in speed_cases.cases() if wanted(case.work)]
        races += speed_in_r.races(args.threads) if wanted("Rscript") else []
        limits = list(speed_scaling.limits()) if wanted("scaling") else []
    print(f"Threads: {args.threads}\n")
    headers = ["Work", "Peer", "statcv", "Peer's time", "Faster by", "Required", "Same answer"]
    print(tabulate([row for row, _ in races], headers, tablefmt="github", disable_numparse=True), end="\n\n")
    print(
        tabulate(
            [row for row, _ in limits],
            ["Measure", "Ratio", "Limit"],
            tablefmt="github",
            disable_numparse=True,
        )
    )
    return 0 if all(passed for _, passed in (*races, *limits)) else 1


if __name__ == "__main__":
    sys.exit(main())
