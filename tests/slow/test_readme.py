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


def test_the_command_writes_a_report(auto, tmp_path):
    auto.to_csv(tmp_path / "cars.csv")
    command = shlex.split(re.search(r"`(statcv compare .*?)`", README).group(1))
    subprocess.run([sys.executable, "-m", *command], cwd=tmp_path, check=True)
    assert "horsepower + year" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_it_links_every_page_of_the_manual_and_no_missing_file():
    links = set(re.findall(r"\]\(([^)#]+)", README))
    pages = {f"docs/{page.name}" for page in (ROOT / "docs").glob("*.md")} - {"docs/index.md"}
    assert pages <= links
    assert [link for link in links if not (ROOT / link).exists()] == []
