"""Time statcv against its peers in one run, and check that their answers agree.

statcv is timed from the formula and the DataFrame; scikit-learn is handed a ready matrix. All use
the same number of threads. Exits non-zero if an answer differs or a required ratio is missed.

Each `speed_*.py` may have `IN_R`, a list of races against R, and `limits()`, which yields bounded ratios.
"""

import argparse
import importlib
import os
import sys
import warnings
from pathlib import Path

import speed_cases
import speed_in_r
import threadpoolctl
from tabulate import tabulate
from timing import best_time, race_row


def race(case):
    """One row of the table, and whether it passes."""
    ours, answer = best_time(case.ours)
    theirs, reference = best_time(case.peer)
    return race_row(case, case.peer_name, ours, theirs, case.agrees(answer, reference))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "only", nargs="*", help="run only the rows whose work or file name has one of these words"
    )
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    args = parser.parse_args()
    warnings.simplefilter("ignore")

    def wanted(name):
        return not args.only or any(word.lower() in name.lower() for word in args.only)

    with threadpoolctl.threadpool_limits(args.threads):
        races = [race(case) for case in speed_cases.cases() if wanted(case.work)]
        limits = []
        for path in sorted(Path(__file__).parent.glob("speed_*.py")):
            topic = importlib.import_module(path.stem)
            in_r = [case for case in getattr(topic, "IN_R", ()) if wanted(f"{path.stem} {case.work}")]
            races += filter(None, (speed_in_r.race(case, args.threads) for case in in_r))
            limits += topic.limits() if hasattr(topic, "limits") and wanted(path.stem) else ()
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
