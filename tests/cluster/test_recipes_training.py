"""The manual's training recipes, each as two jobs at once on the same nodes."""
import json
import shutil
import socket
from pathlib import Path

import pytest

from cluster import DIR, ISOLATED, must, run, settings, state, wait_for
from installed import needs_tools, with_tools
from recipes import blocks

pytestmark = [needs_tools("pytorch"),
              pytest.mark.skipif(not ISOLATED, reason="needs a private network, because PyTorch listens on every address")]
FIRST_NODE = "127.0.0.2"


@pytest.fixture(scope="module", autouse=True)
def named_nodes_with_four_gpus(configuration):
    # torchrun serves the rendezvous only if the first node's address is also that of the machine's name.
    (DIR / "hosts").write_text(f"127.0.0.1 localhost\n{FIRST_NODE} gpu1 {socket.gethostname()}\n127.0.0.3 gpu2\n")
    # Only the sandbox sees this mount, and its nodes see it once they have restarted.
    must(f"mount --no-mtab --bind {DIR}/hosts /etc/hosts")
    configuration.apply(replace=[("v100:2", "v100:4"), ("gpu[0-1]", "gpu[0-3]")])
    yield
    must("umount --no-mtab /etc/hosts")
    configuration.restore()


def output():
    return run("tail -n 40 slurm-*.out").out


def reports(job):
    return [json.loads(path.read_text()) for path in Path().glob(f"report.{job}.*")]


def start_two(text, nodes, processes, **variables):
    """Returns the jobs once all their processes are training, and checks who is in each group."""
    shutil.copy(Path(__file__).with_name("recipe_train.py"), "train.py")
    Path("job.sh").write_text(text)
    submitted = [run(f"sbatch --parsable -w {','.join(nodes)} job.sh", **with_tools(), **variables) for _ in range(2)]
    assert [(result.status, result.codes) for result in submitted] == [(0, [])] * 2, submitted
    jobs = [int(result.out) for result in submitted]
    size = len(nodes) * processes

    def all_report():
        assert {state(job) for job in jobs} <= {"PENDING", "RUNNING"}, output()
        found = [reports(job) for job in jobs]
        for job, group in zip(jobs, found):
            assert all(one["world_size"] == size and one["members"] == [job] * size for one in group), group
        return all(len(group) == size for group in found)

    wait_for(all_report, 300)
    for job in jobs:
        assert sorted(one["rank"] for one in reports(job)) == list(range(size))
        assert sorted((one["node"], one["local_rank"]) for one in reports(job)) == [
            (node, rank) for node in nodes for rank in range(processes)]
    return jobs


def let_finish(jobs):
    Path("release").touch()
    wait_for(lambda: not must("squeue -h"), 300)
    assert [state(job) for job in jobs] == ["COMPLETED"] * 2, output()


@pytest.mark.parametrize("heading, library", [
    ("torchrun", "torch"),
    pytest.param("accelerate", "accelerate", marks=needs_tools("accelerate")),
    pytest.param("Lightning", "lightning", marks=needs_tools("lightning")),
    ("Plain torch.distributed", "torch"),
])
def test_two_jobs_on_the_same_two_nodes(heading, library):
    text, *python = blocks(heading)
    jobs = start_two(text, ["gpu1", "gpu2"], 2, TRAIN_WITH=library, TRAINER_LINE="".join(python))
    ports = {one["rendezvous"] for job in jobs for one in reports(job)}
    assert len(ports) == 2
    # On one machine, localhost or a tool's own choice of port would work too.
    for port in ports:
        assert must(f"ss -Htn state established dst {FIRST_NODE}:{port}"), must("ss -tn")
    let_finish(jobs)


def test_two_standalone_jobs_on_one_node():
    let_finish(start_two(blocks("Training on one node")[0], ["gpu1"], 2, TRAIN_WITH="torch"))


def test_two_plain_torchruns_on_one_node_under_port_vars():
    settings("port_vars=torchrun")
    text = "#!/bin/bash\n#SBATCH --partition=gpu --gres=gpu:1\ntorchrun train.py\n"
    jobs = start_two(text, ["gpu1"], 1, TRAIN_WITH="torch")
    for job in jobs:
        assert must(f"ss -Hltn sport = :{reports(job)[0]['rendezvous']}"), must("ss -ltn")
    let_finish(jobs)
