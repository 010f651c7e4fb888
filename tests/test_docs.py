"""Run each page's Python blocks in order, as one script in a folder with the page's files."""

import os
import re
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"(?P<slow><!-- slow -->\s*?)?^ *```python\n(?P<code>.*?)^ *```", re.M | re.S)
FILE = re.compile(r"<!-- file: (?P<name>\S+) -->\n```\w+\n(?P<text>.*?)^```", re.M | re.S)


def script_of(text, with_slow):
    """The blocks, each on the lines that it has in the page, so that a traceback points there."""
    script = ""
    for block in BLOCK.finditer(text):
        if with_slow or not block["slow"]:
            script += "\n" * (text.count("\n", 0, block.start("code")) - script.count("\n"))
            script += textwrap.dedent(block["code"])
    return script


def scripts():
    for page in PAGES:
        text = page.read_text(encoding="utf-8")
        quick, whole = script_of(text, with_slow=False), script_of(text, with_slow=True)
        if quick:
            yield pytest.param(quick, text, id=page.name)
        if whole != quick:
            yield pytest.param(whole, text, id=f"{page.name}-slow", marks=pytest.mark.slow)


def run_script(script, folder):
    """What the script prints."""
    (folder / "page.py").write_text(script, encoding="utf-8")
    no_window = os.environ | {"SDL_VIDEODRIVER": "dummy", "MPLBACKEND": "agg"}
    return subprocess.check_output(
        [sys.executable, "page.py"], cwd=folder, env=no_window, text=True
    )


@pytest.mark.parametrize(("script", "text"), list(scripts()))
def test_the_page_runs(script, text, tmp_path):
    for file in FILE.finditer(text):
        (tmp_path / file["name"]).write_text(file["text"], encoding="utf-8")
    run_script(script, tmp_path)


def test_the_readmes_comparison_is_ready_to_run(tmp_path):
    from predprey_env.experiments.compare import check

    (toml,) = re.findall(r"```toml\n(.*?)```", PAGES[0].read_text(encoding="utf-8"), re.S)
    (config := tmp_path / "idea.toml").write_text(toml, encoding="utf-8")
    comparison, panels, _ = check(config)
    assert [len(cell.seeds) for cell in comparison.cells] == [5, 5]
    assert {name for panel in panels.values() for name in panel} == {
        "strong",
        "evader",
        "interceptor",
    }


def test_blocks_keep_their_lines_and_slow_ones_are_set_apart():
    page = "```python\na\n```\n<!-- slow -->\n```python\nb\n```\n- item\n  ```python\n  c\n  ```\n"
    page += "```sh\nd\n```\n"
    assert script_of(page, with_slow=False).split("\n") == ["", "a", *[""] * 7, "c", ""]
    assert script_of(page, with_slow=True).split() == ["a", "b", "c"]
