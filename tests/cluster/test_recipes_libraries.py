"""The manual's table of libraries that submit jobs, with and without its GPU argument."""
from pathlib import Path

import pytest

from cluster import ISOLATED, must, run, start, wait_for
from installed import needs_tools, with_tools
from recipes import table

pytestmark = pytest.mark.skipif(not ISOLATED, reason="needs a private network, because the workers open ports of their own")

TASK = """
def task():
    import os
    return "GPUs: {} of {} in {}".format(
        *map(os.environ.get, ["CUDA_VISIBLE_DEVICES", "SLURM_GPUS_ON_NODE", "SLURM_JOB_PARTITION"]))
"""
# CALL stands for the manual's text.
PROGRAMS = {
    "submitit": """
import submitit
executor = submitit.AutoExecutor(folder="logs")
CALL
print(executor.submit(task).result())
""",
    "dask-jobqueue": """
import dask
from dask_jobqueue import SLURMCluster
from distributed import Client
dask.config.set({"jobqueue.slurm.scheduler-options": {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}})
cluster = CALL
cluster.scale(jobs=1)
print(Client(cluster).submit(task).result())
""",
    "Parsl": """
import parsl
from parsl.providers import SlurmProvider
# Without an address, Parsl asks the internet for this machine's.
executor = parsl.HighThroughputExecutor(address="127.0.0.1", max_workers_per_node=1, provider=CALL)
with parsl.load(parsl.Config(executors=[executor], strategy_period=0.5)):
    print(parsl.python_app(task)().result())
""",
}
ROWS = table("Libraries that submit jobs")
every_library = pytest.mark.parametrize("library", [pytest.param(name, marks=needs_tools(name.lower())) for name in ROWS])


def program(library, call):
    Path("program.py").write_text(TASK + PROGRAMS[library].replace("CALL", call))
    return "exec python program.py"


@every_library
def test_the_argument_gives_the_task_a_gpu(library):
    call, argument = ROWS[library]
    result = run(program(library, f"{call[:-1]}, {argument})"), timeout=240, **with_tools())
    assert result.status == 0 and "GPUs: 0 of 1 in gpu" in result.out.splitlines(), result
    assert result.codes == []


@every_library
def test_without_it_the_job_is_refused(library):
    Path("log").touch()
    process = start(program(library, ROWS[library][0]) + " >log 2>&1", **with_tools())
    try:
        wait_for(lambda: process.poll() is not None or "[no-gpu-request]" in Path("log").read_text(), 240)
        # dask-jobqueue goes on waiting for a worker.
        if library != "dask-jobqueue":
            assert process.wait(240) == 1
        assert "[no-gpu-request]" in Path("log").read_text() and not must("squeue -h")
    finally:
        process.kill()
        process.communicate()
