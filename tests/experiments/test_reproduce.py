"""`predprey reproduce --config smoke`, run once as a user would run it."""

import ipaddress
import json
import os
import re
import shutil
import subprocess
import uuid

import pandas as pd
import psutil
import pytest

import predprey_env
from tests.experiments.commands import PREDPREY, is_running, wait_until

STRACE = shutil.which("strace")


@pytest.fixture(scope="module")
def smoke(tmp_path_factory):
    folder, mark = tmp_path_factory.mktemp("smoke"), uuid.uuid4().hex
    command = [PREDPREY, "reproduce", "--config", "smoke", "--out", folder / "run"]
    if STRACE:
        calls = "trace=connect,bind,sendto"
        command = [STRACE, "-f", "--seccomp-bpf", "-e", calls, "-o", folder / "calls", *command]
    # None of the settings that keep Ray at home: the command must see to that itself.
    plain = {k: v for k, v in os.environ.items() if not k.startswith("RAY_")}
    plain |= {"HOME": str(folder), "SMOKE_MARK": mark}
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, env=plain)
    assert done.returncode == 0, done.stderr
    return folder, done, mark


def test_it_prints_the_tables_and_the_claims(smoke):
    _, done, _ = smoke
    for text in ("Table 1", "3 Interceptors", "Clones of 2", "The paper's claims"):
        assert text in done.stdout
    assert "training model_2: 1,600 of 1,600" in done.stderr
    assert "Warning" not in done.stderr


def test_it_writes_everything(smoke):
    out = smoke[0] / "run"
    record = json.loads((out / "run.json").read_text())
    assert (record["format_version"], record["settings"]["seeds"]) == (1, [0, 1])
    assert record["settings"]["config"]["training"]["episodes"] == 1600
    assert {"ray", "torch", "numba", "predprey-env"} <= record["versions"].keys()
    sizes = pd.read_csv(out / "episodes.csv").groupby(["model", "team"]).size()
    assert sizes.tolist() == [50] * 16
    assert (out / "report.html").exists()
    assert not list(out.glob("*/checkpoint"))


def test_rllib_played_the_episodes_that_evaluate_plays(smoke):
    out = smoke[0] / "run"
    model = out / "model_2"
    for team, predators in {
        "trained": model,
        "clones_of_1": [f"{model}:predator_1"] * 3,
        "2_interceptors_1_chaser": "interceptor,interceptor,chaser",
    }.items():
        direct = predprey_env.evaluate(predators, model, episodes=50, steps=100)
        assert (model / f"episodes/{team}.csv").read_text() == direct.to_csv(index=False)


@pytest.mark.skipif(not STRACE, reason="needs strace")
def test_it_listens_on_and_contacts_loopback_only(smoke):
    calls = (smoke[0] / "calls").read_text()
    found = re.findall(r'(?:inet_addr\(|AF_INET6, )"([0-9a-f.:]+)"', calls)
    addresses = {ipaddress.ip_address(text.removeprefix("::ffff:")) for text in found}
    assert addresses
    assert [address for address in addresses if not address.is_loopback] == []


def test_it_leaves_no_process_behind(smoke):
    def survivors():
        marked = psutil.process_iter(["environ"])
        return [p for p in marked if (p.info["environ"] or {}).get("SMOKE_MARK") == smoke[2]]

    wait_until(lambda: not any(map(is_running, survivors())), seconds=10)
