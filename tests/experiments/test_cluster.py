"""The commands of docs/cluster.md, on a head and two workers that all stay on loopback.

Ray's own loopback mode refuses worker nodes, so the workers run without it. `make test-cluster`
therefore runs these tests in a network namespace that has nothing but loopback.
"""

import os
import re
import shlex
import shutil
import socket
import subprocess
import sys
import tempfile
import urllib.error
import urllib.request
from contextlib import suppress
from pathlib import Path

import pandas as pd
import psutil
import pytest
from moto.server import ThreadedMotoServer
from pyarrow import fs

from predprey_env.base.errors import RunError
from predprey_env.store.run_folder import open_run
from tests.env.scenarios import SOURCE
from tests.experiments.commands import TINY, wait_until

PAGE = (Path(__file__).parents[2] / "docs/cluster.md").read_text(encoding="utf-8")
TOKEN, HEAD, WORKER, SUBMIT, DIRECT, DOWNLOAD = re.findall(r"```bash\n(.*?)```", PAGE, re.DOTALL)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@pytest.fixture(scope="module")
def bucket():
    """The environment in which s3://runs is a server on loopback."""
    server = ThreadedMotoServer("127.0.0.1", port := free_port(), verbose=False)
    server.start()
    settings = {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "AWS_ACCESS_KEY_ID": "test",
        "AWS_SECRET_ACCESS_KEY": "test",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    with pytest.MonkeyPatch.context() as patch:
        for name, value in settings.items():
            patch.setenv(name, value)
        fs.FileSystem.from_uri(uri("") + "&allow_bucket_creation=true")[0].create_dir("runs")
        yield
    server.stop()


def uri(name):
    # Without a region and an endpoint in the URI, pyarrow would ask Amazon where the bucket is.
    endpoint = os.environ["AWS_ENDPOINT_URL"].removeprefix("http://")
    return f"s3://runs/{name}?region=us-east-1&scheme=http&endpoint_override={endpoint}"


class Cluster:
    def __init__(self, folder, scratch):
        self.folder, self.nodes = folder, []
        # With this file at home, Ray does not ask the clouds' metadata addresses where it is.
        (folder / "ray_bootstrap_config.yaml").write_text("{}")
        self.environment = {k: v for k, v in os.environ.items() if not k.startswith("RAY_")} | {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "HOME": str(folder),
            "RAY_TMPDIR": scratch,
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "RAY_USAGE_STATS_ENABLED": "0",
            "HEAD": "127.0.0.1",
            "PORT": str(free_port()),
            "DASHBOARD_PORT": str(free_port()),
            "CPUS": "1",
            "CONFIG": "tiny.toml",
        }
        self.work = folder / "work"
        self.work.mkdir()
        (self.work / "tiny.toml").write_text(TINY)

    def start(self, command, **variables):
        """Returns the process, and the file that its output goes to."""
        with tempfile.NamedTemporaryFile(dir=self.folder, delete=False) as log:
            process = psutil.Popen(
                ["bash", "-ec", command], cwd=self.work, env=self.environment | variables,
                stdout=log, stderr=subprocess.STDOUT,
            )  # fmt: skip
        return process, Path(log.name)

    def run(self, command, **variables):
        process, log = self.start(command, **variables)
        return process.wait(300), log.read_text()

    def add_worker(self):
        """A node that sees an empty disk where the others have the working folder."""
        script = f"mount -t tmpfs none {shlex.quote(str(self.work))}; cd /; {WORKER}"
        command = f"unshare --mount bash -ec {shlex.quote(script)}"
        self.add_node(command, RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="1")

    def add_node(self, command, **variables):
        process, log = self.start(command, **variables)
        self.nodes.append(process)
        wait_until(lambda: "Ray runtime started" in log.read_text() or process.poll() is not None)
        assert process.poll() is None, log.read_text()


def kill(node):
    with suppress(psutil.NoSuchProcess):
        for process in [node, *node.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                process.kill()


def is_training(node):
    with suppress(psutil.NoSuchProcess):
        return any("train_model" in " ".join(p.cmdline()) for p in node.children(recursive=True))


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, bucket):
    if [name for name, stats in psutil.net_if_stats().items() if stats.isup] != ["lo"]:
        pytest.skip("needs a network of loopback alone; run `make test-cluster`")
    scratch = tempfile.mkdtemp()  # Short, because Ray's socket paths have a length limit.
    cluster = Cluster(tmp_path_factory.mktemp("cluster"), scratch)
    try:
        assert cluster.run(TOKEN)[0] == 0
        cluster.add_node(HEAD)
        cluster.add_worker()
        cluster.add_worker()
        yield cluster
    finally:
        for node in cluster.nodes:
            kill(node)
        shutil.rmtree(scratch, ignore_errors=True)


@pytest.mark.usefixtures("bucket")
def test_a_run_at_a_uri_has_one_writer_and_hides_its_credentials():
    secret = uri("locked").replace("s3://", "s3://name:secret@")
    with open_run(secret, "train", {}) as folder:
        folder.write("a/b.csv", b"1")
        assert folder.location == "s3://runs/locked"
        with pytest.raises(RunError, match="another process"), open_run(secret, "train", {}):
            pass
    with open_run(secret, "train", {}) as folder:
        assert folder.read("a/b.csv") == b"1"


@pytest.mark.slow
def test_the_cluster_refuses_those_without_the_token(cluster):
    with pytest.raises(urllib.error.HTTPError, match="401"):
        urllib.request.urlopen(
            f"http://127.0.0.1:{cluster.environment['DASHBOARD_PORT']}/api/jobs/"
        )


@pytest.mark.slow
def test_more_than_the_cluster_has_is_refused(cluster):
    (cluster.work / "big.toml").write_text("[resources]\nthreads = 2\n")
    status, output = cluster.run(DIRECT, CONFIG="big.toml", OUT="big")
    assert status == 1
    assert "error: this run needs 2 CPU and 0 GPU" in output


@pytest.mark.slow
def test_a_study_on_the_workers_gives_the_tables_of_one_machine(cluster):
    study = "predprey study model_1 model_2 --episodes 20 --steps 100"
    spread = DIRECT.replace('predprey train --config "$CONFIG"', study)
    for command, out in (spread, "spread"), (f'{study} --out "$OUT"', "alone"):
        status, output = cluster.run(command, OUT=out)
        assert status == 0, output
    tables = [
        {path.name: path.read_bytes() for path in (cluster.work / out).glob("tables/*.csv")}
        for out in ("spread", "alone")
    ]
    assert "cross_play.csv" in tables[0]
    assert tables[0] == tables[1]
    listing = 'RAY_AUTH_MODE=token ray list tasks --address "http://$HEAD:$DASHBOARD_PORT"'
    assert cluster.run(listing)[1].count("run_part") >= 4


@pytest.mark.slow
def test_a_comparison_in_a_scenario_that_no_worker_has_gives_the_scores_of_one_machine(cluster):
    (cluster.work / "mine.py").write_text(SOURCE)
    (cluster.work / "tiring.toml").write_text(
        'extends = "smoke"\nseeds = 2\ntask.scenario = "mine.py:Tiring"\n'
        'opponents.prey = "evader"\n[conditions.separate]'
    )
    alone = 'predprey compare --config "$CONFIG" --out "$OUT"'
    outs = {"compared": DIRECT.replace("predprey train", "predprey compare"), "at_home": alone}
    for out, command in outs.items():
        status, output = cluster.run(command, CONFIG="tiring.toml", OUT=out)
        assert status == 0, output
    spread, at_home = (pd.read_csv(cluster.work / out / "scores.csv") for out in outs)
    assert spread["hits"].nunique() == 2
    assert spread.equals(at_home)


@pytest.mark.slow
def test_a_job_spreads_survives_a_dead_node_and_reaches_s3(cluster):
    status, output = cluster.run(DIRECT, OUT="unbroken")
    assert status == 0, output

    job, log = cluster.start(SUBMIT, OUT=uri("job"))
    files, root = fs.FileSystem.from_uri(uri("job"))
    checkpoints = [f"{root}/model_{number}/checkpoint/state.npz" for number in (1, 2)]
    wait_until(lambda: all(map(is_training, cluster.nodes[1:])) or job.poll() is not None)
    wait_until(lambda: all(f.is_file for f in files.get_file_info(checkpoints)) or job.poll())
    assert is_training(cluster.nodes[2]), log.read_text()
    kill(cluster.nodes[2])
    assert job.wait(300) == 0, log.read_text()
    assert "Results are in s3://runs/job" in log.read_text()

    assert cluster.run(DOWNLOAD, OUT=uri("job"))[0] == 0
    results = cluster.work / "results"
    assert len(pd.read_csv(results / "episodes.csv")) == 2 * 8 * 20
    unbroken = (cluster.work / "unbroken/model.safetensors").read_bytes()
    assert (results / "model_1/model.safetensors").read_bytes() == unbroken
    assert (results / "report.html").exists()
