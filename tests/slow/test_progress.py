"""Nothing keeps a user at a terminal waiting in silence."""

import os
import re
import subprocess
import sys

import pytest

pty = pytest.importorskip("pty")

# The model waits until the test has seen the bar move, so nothing here depends on the machine's speed.
SCRIPT = """
import pathlib, sys, time
import statcv
from statcv.base import progress

progress._PATIENCE = 0.05
folder = pathlib.Path(sys.argv[1])
waits = {first_waits}

def mean(train):
    deadline = time.time() + {longest}
    while waits and not (folder / "seen").exists() and time.time() < deadline:
        time.sleep(0.01)
    return train.mpg.mean()

auto = statcv.datasets.load("auto")
model = statcv.custom("mpg ~ weight + year", mean, lambda fit, rows: [fit] * len(rows))
result = statcv.cv(model, auto, k=2, {options})
waits = True
{then}
"""


def on_a_terminal(folder, label, then="", first_waits=False, options="", longest=60):
    """Return the distinct drawings of the bar that has this label, and all that was printed."""
    script = SCRIPT.format(then=then, first_waits=first_waits, options=options, longest=longest)
    ours, theirs = pty.openpty()
    pytest.importorskip("termios").tcsetwinsize(theirs, (24, 100))
    printed = ""
    drawings = set()
    with subprocess.Popen([sys.executable, "-c", script, folder], stderr=theirs) as process:
        os.close(theirs)
        try:
            while more := os.read(ours, 4096):
                printed += more.decode(errors="replace")
                drawings = set(re.findall(rf"{label} \[[ =]+\]", printed))
                if len(drawings) >= 3:
                    (folder / "seen").touch()
        except OSError:  # Linux ends a terminal's output in this way.
            pass
    os.close(ours)
    assert process.returncode == 0, printed
    return drawings, printed


def test_the_bar_moves_during_one_long_fit(tmp_path):
    drawings, printed = on_a_terminal(tmp_path, "Validating", first_waits=True)
    assert len(drawings) >= 3
    assert "0/2 folds" in printed


@pytest.mark.parametrize(
    ("then", "label", "count"),
    [
        ("result.importance()", "without each term", "folds"),
        ("result.learning_curve()", "fewer rows", "sizes"),
        ("statcv.cv(statcv.best_of([model, 'mpg ~ 1'], k=2), auto, k=2)", "Validating", "0/2 folds"),
        ("statcv.fit(model, auto)", "Fitting", "[00:"),
        ("statcv.write_report(result, folder / 'report.html')", "Writing", "[00:"),
    ],
)
def test_the_bar_moves_in_what_follows_a_run(tmp_path, then, label, count):
    drawings, printed = on_a_terminal(tmp_path, label, then)
    assert len(drawings) >= 3
    assert count in printed


def test_a_run_without_a_bar_has_none_afterwards(tmp_path):
    _, printed = on_a_terminal(tmp_path, "", "result.importance()", True, "progress=False", longest=0.2)
    assert "Validating" not in printed
    assert "Refitting" not in printed
