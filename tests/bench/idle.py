"""What measuring idle GPUs costs a job."""
import os
import re
import time
from functools import partial
from pathlib import Path

from cluster import drain_queue, must, settings, state_dir, stepds, submit, wait_for
from measured import meters
from timing import interleave, row, timed


def launch(words, command):
    settings(words)
    return timed(command)


def until_last_start(words, flags):
    """Milliseconds until every task runs. The end of a step also depends on how Slurm polls for it."""
    settings(words)
    began = time.time()
    starts = must(f"srun -p gpu --gres=gpu:1 {' '.join(flags)} date +%s.%N").split()
    return (max(map(float, starts)) - began) * 1000


def cpu_seconds(tasks):
    return sum(int((task / "schedstat").read_text().split()[0]) for task in tasks) / 1e9


def kib(pids):
    """The proportional share, since libc's pages are there anyway."""
    return sum(int(re.search(r"Pss: +(\d+)", Path(f"/proc/{pid}/smaps_rollup").read_text())[1]) for pid in pids)


def start_job(words):
    """An idle job with four GPUs and 20 processes, which is the most work for the sampler."""
    settings(words)
    job = submit("-p gpu -w gpu1 --gres=gpu:4 -o /dev/null --wrap 'for n in $(seq 20); do sleep 9999 & done; wait'")
    wait_for(lambda: len(meters()) == 2)
    threads = [task for pid in stepds(job) for task in Path(f"/proc/{pid}/task").iterdir()
               if (task / "comm").read_text() == "gpuguard-keeper\n"]
    assert len(threads) == 1
    return job, threads + [Path(f"/proc/{pid}") for pid in meters()]


def measure_idle(rounds):
    crowded = ["-w", "gpu1", "-n64", "--overcommit"]
    for name, flags in (("1 task", []), ("4 tasks on 2 nodes", ["-N2", "-n4"]), ("64 tasks", crowded)):
        command = ["srun", "-p", "gpu", "--gres=gpu:1", *flags, "true"]
        row(f"`srun true` with GPUs, {name}; the floor is `idle=off`", interleave(
            rounds, floor=partial(launch, "idle=off", command), ours=partial(launch, "", command)))
    row("Until the last of 64 tasks starts; the floor is `idle=off`", interleave(
        rounds, floor=partial(until_last_start, "idle=off", crowded), ours=partial(until_last_start, "", crowded)))

    is_full_run = rounds >= 100
    seconds = 120 if is_full_run else 1
    strangers = [os.posix_spawnp("sleep", ["sleep", "9999"], {}) for _ in range(1000 if is_full_run else 1)]
    _, tasks = start_job("" if is_full_run else "idle_after=2s")
    time.sleep(seconds / 3)
    before = cpu_seconds(tasks)
    time.sleep(seconds)
    print(f"| CPU of one job and node, among {len(strangers):,} other processes | "
          f"{100 * (cpu_seconds(tasks) - before) / seconds:.3f}% of a core |")
    print(f"| Memory of the meter and the sampler | {kib(meters())} KiB |")
    drain_queue()
    for pid in strangers:
        os.kill(pid, 9)
        os.waitpid(pid, 0)

    job, _ = start_job("idle_after=2s")
    sizes = []
    for steps in (2, 1000 if is_full_run else 2):
        must(f"for n in $(seq {steps}); do srun --jobid={job} --overlap true; done", timeout=900)
        sizes.append(f"{kib(meters())} KiB and a file of {(state_dir('gpu1') / f'usage-{job}').stat().st_size} bytes")
    print(f"| The same before and after {steps:,} steps, at five samples a second | {sizes[0]}; {sizes[1]} |")
    drain_queue()
    settings()
