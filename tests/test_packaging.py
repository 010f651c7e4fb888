import os
import subprocess
import sys
import tomllib
import zipfile

import pytest
from packaging.requirements import Requirement
from packaging.version import Version

from tests.environments import ROOT, SHIPPED, Environment, copy_project, output_of

WHEELS_FOR_BOTH_EXTRAS = (
    "--only-binary=:all:",
    "-rpyproject.toml",
    "--extra=render",
    "--extra=train",
)


def call(*command, **options):
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """The sdist, and the wheel built from it."""
    folder = copy_project(tmp_path_factory.mktemp("build"))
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
    assert "predprey_env/baselines/heterogeneity/pairs.csv" in packed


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


def lower_bounds(*extras):
    """The lowest declared version of each dependency. An extra's overrides the base package's."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    lines = sum((project["optional-dependencies"][e] for e in extras), project["dependencies"])
    return {
        each.name: next(Version(s.version) for s in each.specifier if s.operator == ">=")
        for each in map(Requirement, lines)
    }


def above(bounds, environment):
    installed = environment.versions()
    return {name for name, bound in bounds.items() if Version(installed[name]) != bound}


def run_tests(environment, *arguments):
    """This tree's tests, on that environment's libraries."""
    variables = os.environ | {"NUMBA_CACHE_DIR": str(environment.python.parents[1] / "numba")}
    command = (environment.python, "-m", "pytest", "-q", "--tb=short", "-p", "no:cacheprovider")
    output_of(*command, *arguments, cwd=ROOT, env=variables)


@pytest.fixture
def lowest(tmp_path):
    """The lowest versions that go together with both extras."""
    if sys.version_info >= (3, 12):
        pytest.skip("some of the lowest versions have no wheels for Python 3.12")
    environment = Environment(tmp_path)
    environment.install("--resolution=lowest-direct", *WHEELS_FOR_BOTH_EXTRAS)
    environment.install(".", "pytest", "hypothesis")
    return environment


@pytest.mark.slow
def test_training_works_on_the_lowest_declared_versions(lowest):
    assert not above(lower_bounds("train"), lowest) & {"ray", "torch", "numpy", "numba"}
    run_tests(lowest, "tests/learning", "tests/experiments/test_reproduce.py")
    lowest.install("supersuit", "mpe2", "pettingzoo==1.25.0")  # mpe2 needs this one.
    run_tests(lowest, "tests/rllib")


@pytest.mark.slow
def test_the_rest_works_on_the_lowest_declared_versions(lowest):
    # The train extra raised some of them. A few tests still import Ray, and so its pyarrow.
    bounds = lower_bounds("render")
    lowest.install("pyarrow==23.0.0", *(f"{name}=={version}" for name, version in bounds.items()))
    assert not above(bounds, lowest)
    names = "base kernels env policies rollout evaluation viewer analysis report test_cli.py"
    names += " experiments/test_study.py experiments/test_report.py"
    # mpe2 needs a later PettingZoo, and NumPy reads the pickles of NumPy 2 only from 1.26.1.
    left_out = "--ignore=tests/env/test_simple_tag.py", "-k", "not release_0_1_0_pickled"
    run_tests(lowest, *left_out, *(f"tests/{name}" for name in names.split()))


@pytest.mark.slow
def test_python_3_13_needs_no_compiler_for_the_newest_versions(tmp_path):
    newest = Environment(tmp_path, "3.13")
    newest.install(*WHEELS_FOR_BOTH_EXTRAS)
    newest.install(".")
    assert "Table 1" in output_of(newest.predprey, "reproduce", "--config", "smoke", cwd=tmp_path)
    output_of(newest.predprey, "watch", "--steps", 5, "--gif", "a.gif", cwd=tmp_path)
    assert (tmp_path / "a.gif").read_bytes().startswith(b"GIF89a")
