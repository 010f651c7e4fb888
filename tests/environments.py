"""Fresh environments, for what cannot be installed beside the usual one."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent
SHIPPED = {"predprey_env": "", "baselines": "predprey_env/", "rllib_configs": "predprey_env/"}


def copy_project(folder):
    """What a build needs. Building a copy keeps litter out of the tree."""
    for name in SHIPPED:
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "setup.cfg", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, folder)
    return folder


def output_of(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


class Environment:
    """A virtual environment in `folder`, on this Python or on an installed one such as "3.13"."""

    def __init__(self, folder, version=None):
        self.python, self.predprey = folder / "venv/bin/python", folder / "venv/bin/predprey"
        self._project = copy_project(folder / "project")
        # pyenv hides the versions that are not selected.
        variables = os.environ | ({"PYENV_VERSION": version} if version else {})
        output_of(
            sys.executable, "-m", "uv", "venv", "--no-python-downloads", folder / "venv",
            "--python", version or sys.executable, env=variables,
        )  # fmt: skip

    def _pip(self, *arguments):
        command = (sys.executable, "-m", "uv", "pip", *arguments, "--python", self.python)
        return output_of(*command, cwd=self._project)

    def install(self, *arguments):
        """As `pip install` in a clone, so that "." is this project."""
        self._pip("install", *arguments)

    def versions(self):
        return dict(line.split("==") for line in self._pip("list", "--format=freeze").split())
