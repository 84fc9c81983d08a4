"""Every snippet in the manual runs, and every link leads somewhere."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.firmware import require_device
from tests.support import ROOT

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]
SNIPPET = re.compile(r"^(<!-- not run: .*? -->\n+)?```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)

DRIVER = """
import json, subprocess, sys
names = {"__name__": "__main__"}
sys.path.insert(0, "")
for language, code in json.loads(sys.argv[1]):
    if language == "python":
        exec(code, names)
    else:
        subprocess.run(["bash", "-euo", "pipefail", "-c", code], check=True)
"""


def snippets(page):
    found = SNIPPET.findall(page.read_text(encoding="utf-8"))
    return [(kind, code) for excuse, kind, code in found if kind in ("python", "sh") and not excuse]


@pytest.mark.parametrize("page", list(filter(snippets, PAGES)), ids=lambda page: page.name)
def test_a_pages_snippets_run_in_order(page, tmp_path):
    for device in re.findall(r"--device (\S+)", " ".join(code for _, code in snippets(page))):
        require_device(device)
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    done = subprocess.run(
        [sys.executable, "-c", DRIVER, json.dumps(snippets(page))],
        cwd=tmp_path,
        env=os.environ | {"PATH": path},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-4000:]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    prose = SNIPPET.sub("", page.read_text(encoding="utf-8"))
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[2:] if f"docs/{page.name}" not in readme] == []
