"""The README's examples run, and print what it shows."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
README = (ROOT / "README.md").read_text(encoding="utf-8")


def test_the_example_prints_what_is_shown(capsys):
    code, shown = re.search(r"```python\n(.*?)```\s+```text\n(.*?)```", README, re.DOTALL).groups()
    exec(code, {})
    assert capsys.readouterr().out.split() == shown.split()


def test_the_two_commands_write_a_report_and_a_scored_file(tmp_path):
    (tmp_path / "docs").symlink_to(ROOT / "docs")
    for line in re.findall(r"^statcv .*", README.replace("\\\n", ""), re.MULTILINE):
        subprocess.run([sys.executable, "-m", *shlex.split(line)], cwd=tmp_path, check=True)
    assert "Use the " in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "\n00417,Gentoo,male,221,Biscoe,49.5,15.9,2009,5" in (tmp_path / "scored.csv").read_text()


def test_it_links_every_page_of_the_manual_and_no_missing_file():
    links = set(re.findall(r"\]\(([^)#]+)", README))
    pages = {f"docs/{page.name}" for page in (ROOT / "docs").glob("*.md")} - {"docs/index.md"}
    assert pages <= links
    assert [link for link in links if not (ROOT / link).exists()] == []
