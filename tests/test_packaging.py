import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
SHIPPED = {"predprey_env": "", "baselines": "predprey_env/", "rllib_configs": "predprey_env/"}


def call(*command, **options):
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """The sdist, and the wheel built from it. A copy is built, to keep litter out of the tree."""
    folder = tmp_path_factory.mktemp("build")
    for name in SHIPPED:
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "setup.cfg", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, folder)
    call(sys.executable, "-m", "build", "--no-isolation", folder, check=True)
    return folder


def test_the_wheel_holds_the_whole_tree_and_nothing_else(built):
    (wheel,) = built.glob("dist/*.whl")
    packed = {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name}
    assert packed == {
        prefix + path.relative_to(built).as_posix()
        for name, prefix in SHIPPED.items()
        for path in (built / name).rglob("*")
        if path.is_file()
    }
    assert {"predprey_env/py.typed", "predprey_env/baselines/model_10.safetensors"} <= packed


def test_it_is_ready_to_upload(built):
    checked = call(sys.executable, "-m", "twine", "check", "--strict", *built.glob("dist/*"))
    assert checked.returncode == 0, checked.stdout


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_it_installs_and_runs_outside_the_checkout(built, tmp_path, source):
    # Older pips refuse a git URL that has no host.
    repository = ROOT.as_uri().replace("file://", "git+file://localhost")
    url = next(built.glob("dist/*.whl")).as_uri() if source == "wheel" else repository
    call(sys.executable, "-m", "venv", tmp_path / "venv", check=True)
    pip, predprey = tmp_path / "venv/bin/pip", tmp_path / "venv/bin/predprey"

    def install(extras):
        constraints = ROOT / "constraints.txt"
        call(pip, "install", "-c", constraints, f"predprey-env{extras} @ {url}", check=True)

    install("")
    installed = {line.split("==")[0] for line in call(pip, "freeze").stdout.splitlines()}
    assert not installed & {"torch", "ray", "pygame", "pygame-ce"}
    played = call(predprey, "evaluate", "--predators", "model_1", "--prey", "model_1", cwd=tmp_path)
    assert "hits per episode, over 1,000" in played.stdout
    for command, extra in ("reproduce", "train"), ("watch", "render"):
        refused = call(predprey, command, cwd=tmp_path)
        assert refused.returncode == 1
        assert refused.stderr.endswith(f'pip install ".[{extra}]"\n')
    install("[train]")
    assert "Table 1" in call(predprey, "reproduce", "--config", "smoke", cwd=tmp_path).stdout
