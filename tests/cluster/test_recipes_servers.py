"""The manual's recipes for Visdom without internet and for Open OnDemand."""
import json
from pathlib import Path

import pytest

from cluster import ISOLATED, batch, leases, must, run, script, settings, state, submit, wait_for
from installed import needs_tools, with_tools
from recipes import blocks


@needs_tools("visdom")
@pytest.mark.skipif(not ISOLATED, reason="needs a private network, which has no internet")
def test_visdom_starts_without_internet():
    job = submit(script("echo $VISDOM_PORT >port", blocks("Visdom without internet")[0]), **with_tools())

    def listeners():
        assert state(job) in ("PENDING", "RUNNING"), run(f"cat slurm-{job}.out")
        port = run("cat port").out.strip()
        return port and must(f"ss -Hltn sport = :{port}").split()[3::5]

    addresses = wait_for(listeners, 120)
    port = int(Path("port").read_text())
    assert addresses == [f"127.0.0.1:{port}"]
    Path("draw.py").write_text(
        f"import visdom\nclient = visdom.Visdom(port={port})\nclient.text('hello', win='note')\n"
        "print(client.get_window_data('note'))\n")
    assert json.loads(must("python draw.py", **with_tools()))["content"] == "hello"


def before_script(*more):
    """Open OnDemand defines find_port in the batch script, and then sources before.sh there."""
    Path("before.sh").write_text(blocks("Open OnDemand")[0])
    return "--export=NONE " + script("find_port() { echo 4321; }", "source before.sh", "echo $port", *more)


def test_open_ondemand_takes_each_jobs_own_port():
    arguments = "-p gpu -N2 --gres=gpu:1 " + before_script("exec sleep 600")
    jobs = [submit(arguments) for _ in range(2)]
    ports = [int(wait_for(lambda: run(f"cat slurm-{job}.out").out)) for job in jobs]
    assert ports == [leases("gpu1")[job] for job in jobs] and ports[0] != ports[1]


def test_open_ondemand_finds_a_port_for_a_job_without_any():
    settings("ports=off")
    assert batch(before_script()).out == "4321\n"
