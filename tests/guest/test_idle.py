"""Measuring under systemd and cgroup v2, where the extern step sees a whole job."""
import os
from pathlib import Path

import pytest

from cluster import BUILD, must, run, state, wait_for
from guest import as_root, journal, leases, settings, wait_for_end
from measured import Job, await_usage, events, meters

CONTAIN = "PrologFlags=Contain"


@pytest.fixture(autouse=True)
def standin_work(clean_cluster, monkeypatch):
    monkeypatch.setenv("STANDIN_WORK", os.getcwd())
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{BUILD}/doubles")


@pytest.fixture
def totals():
    """A function that returns the gpu-usage lines of this test's jobs. Earlier jobs may have had the same ids."""
    earlier = len(journal())
    return lambda: events([f" {line}" for line in journal()[earlier:]], "gpu-usage")


def job_cgroups():
    return list(Path("/sys/fs/cgroup/system.slice").glob("*slurmstepd.scope/job_*"))


def test_a_confined_job_is_measured_and_leaves_nothing(configure, totals):
    configure(CONTAIN + "\nJobContainerType=job_container/tmpfs",
              job_container="AutoBasePath=true\nBasePath=/var/lib/slurm/containers\n")
    settings("idle_after=10s")
    other = Job("-p gpu -G2 --gpu-idle=1h")
    job = Job("-p gpu -G2", "standin-work ${SLURM_JOB_GPUS##*,} 90 stop")
    assert "warning: cuda:0 of job" in job.await_code("gpus-idle")
    assert "used only 1 [gpus-unused]" in job.stop() and other.await_end() == ""
    assert {int(line["job"]): line["cause"] for line in totals()} == {job.id: "one-process", other.id: "never-opened"}
    wait_for(lambda: not meters() and not job_cgroups())


def test_an_allocation_without_a_step_is_warned_and_not_ended(configure, totals):
    configure(CONTAIN)
    settings("idle=enforce idle_after=4s idle_limit=8s")
    result = run("salloc -p gpu -G1 sh -c 'until grep -qs gpus-idle said; do sleep 1; done; sleep 15' 2>said", timeout=200)
    assert result.status == 0 and "No program of the job has run on gpu1" in Path("said").read_text()
    wait_for(lambda: not must("squeue -h"))
    assert [line["cause"] for line in totals()] == ["no-step"] and leases() == {}


def test_a_frozen_job_is_not_idle_and_an_idle_one_is_ended(configure, totals):
    configure(CONTAIN)
    settings("idle=enforce idle_after=20s idle_limit=40s")
    job = Job("-p gpu -G1", "exec sleep 600")
    await_usage(job.id, lambda usage: True)
    must(as_root(f"scontrol suspend {job.id}; sleep 45; scontrol resume {job.id}"))
    assert state(job.id) == "RUNNING" and "idle-limit" not in job.codes
    wait_for_end(job.id)
    assert (state(job.id), job.codes[-1], [line["outcome"] for line in totals()]) == ("CANCELLED", "idle-limit", ["ended"])
