"""Mixed jobs from several users, while things break round them.

GPUGUARD_SOAK_JOBS and GPUGUARD_SOAK_SEED choose the length and the order.
"""
import itertools
import os
import random
import re
import subprocess
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from cluster import (BUILD, DIR, NODES, daemons, drain_queue, finish, hold, must, needs_root, run, script, settings, start,
                     state_dir, stepds, submit, wait_for)
from soak_faults import FAULTS, INSTALLED, delete_state_folder, kill_slurmstepd

JOBS = int(os.environ.get("GPUGUARD_SOAK_JOBS", 200))
SEED = int(os.environ.get("GPUGUARD_SOAK_SEED", 1))
USERS = (0, 1, 2, 65534)
RANGES = 6
PATIENCE = 25
EXPECTED = {"not-checked", "no-gpu-allocated"}
KINDS = {
    "cpu": "sbatch --wrap './task; srun ./task'",
    "gpu": "sbatch -p gpu --gres=gpu:1 --gpu-check --wrap 'srun ./task'",
    "two nodes": "sbatch -p gpu -N2 --gres=gpu:1 --wrap 'srun ./task'",
    "array": "sbatch --array=1-3 task",
    "srun": "srun -p gpu --gres=gpu:1 --gpu-check=watch ./task",
    "salloc": "salloc sh -c 'srun ./task; sleep 0.2; srun ./task'",
    "hung driver": "env STANDIN_FAULT=hang sbatch -p gpu --gres=gpu:1 --gpu-check task",
    "victim": "sbatch --no-requeue --wrap 'touch victim.$SLURM_JOB_ID.$$; exec sleep 600'",
    "forgot": "sbatch -p gpu task",
}


def start_with_small_state_disks():
    must(f"mkdir {INSTALLED} && cp -r {BUILD}/bin {BUILD}/lib {BUILD}/doubles {INSTALLED} && chmod -R a+rX {INSTALLED}")
    settings(f"ports=25000-{25000 + 10 * RANGES - 1} probe_timeout=2 launch=enforce",
             keyword="required", plugin=INSTALLED / "lib/gpuguard/gpuguard.so")
    for node in NODES:
        must(f"mount -t tmpfs -o size=256k,mode=755 none {DIR}/run/{node}")
    script(f"echo $SLURM_JOB_ID $SLURM_JOB_PARTITION devices=$CUDA_VISIBLE_DEVICES >>{os.getcwd()}/given", name="epilog")
    must("chmod 755 epilog; install -m 666 /dev/null given")
    (DIR / "site.conf").write_text(f"TaskEpilog={os.getcwd()}/epilog\n")
    daemons("restart")


def stuck_in_gpuguard(seconds):
    """The stacks of processes that are older than `seconds`, and inside gpuguard's code."""
    old = [pid for pid, age, name in (line.split(None, 2) for line in must("ps -eo pid=,etimes=,comm=").splitlines())
           if int(age) >= seconds and name in ("slurmstepd", "sbatch", "srun", "salloc", "gpuguard", "gpuguard-task")]
    stacks = (run(f"nsenter -t {pid} --mount --root eu-stack -m -p {pid}").out for pid in old)
    return [stack for stack in stacks if re.search(r"(?m)gpuguard(\.so)?( \(deleted\))?$", stack)]


def send(kind, user):
    """The result is None for a client that still waited for Slurm long after its job should have ended."""
    wait_for(lambda: len(run("squeue -ht pending").out.splitlines()) < 12, 300)
    client = start(f"exec setpriv --reuid={user} --regid={user} --clear-groups {KINDS[kind]}",
                   LD_LIBRARY_PATH=str(INSTALLED / "doubles"), SBATCH_OUTPUT="out.%j")
    try:
        client.wait(4 * PATIENCE)
    except subprocess.TimeoutExpired:
        assert stuck_in_gpuguard(PATIENCE) == []
        client.kill()
        return kind, None
    return kind, finish(client)


def cancel_lost_jobs(lost):
    """Slurm loses a message now and then when a daemon restarts, and the job then waits for minutes."""
    for job, minutes, seconds in re.findall(r"(\d+) (\d+):(\d+)", run("squeue -ht running -o '%A %M'").out):
        if 60 * int(minutes) + int(seconds) > PATIENCE + 5 and job not in lost:
            assert stuck_in_gpuguard(PATIENCE) == []
            lost.add(job)
        if job in lost:
            run(f"scancel {job}")


def jobs_that_slurm_gave_no_gpu():
    """Slurm 22.05 does that to a job that starts just after the controller."""
    return set(re.findall(r"(?m)^(\d+) gpu devices=$", Path("given").read_text()))


def break_things(chance, lost, is_done):
    """Returns each fault's name, start and end."""
    history = []
    while not is_done() or len(history) < len(FAULTS):
        for fault in chance.sample(FAULTS, len(FAULTS)):
            began = time.time()
            fault(chance)
            history.append((fault.__name__, began, time.time()))
            kill_slurmstepd(chance)
            cancel_lost_jobs(lost)
            time.sleep(chance.random())
    return history


def tasks_run():
    """Node, job, range, the step's start, and the start and end of every task with a range; and how many had none."""
    rows = [line.split() for line in Path("tasks").read_text().splitlines()]
    return [(node, job, ports, float(began) - int(age) - 1, float(began), float(ended))
            for node, job, ports, age, began, ended in rows if ports != "none"], sum(row[2] == "none" for row in rows)


def forgotten_between(history, began, ended):
    """Only the state folder remembers a lease, and these tasks bind no port."""
    return any(name == delete_state_folder.__name__ and began < finished and started < ended
               for name, started, finished in history)


def overlaps(tasks, history):
    by_range = defaultdict(list)
    for node, job, ports, leased, began, ended in tasks:
        by_range[node, ports].append((began, ended, job, leased))
    return [(key, one, other) for key, uses in by_range.items() for one, other in itertools.combinations(sorted(uses), 2)
            if one[2] != other[2] and other[0] < one[1] and not forgotten_between(history, min(one[3], other[3]), other[0])]


def moved_ranges(tasks, history):
    by_job = defaultdict(list)
    for node, job, ports, leased, began, _ in tasks:
        by_job[node, job].append((began, leased, ports))
    return [key for key, uses in by_job.items() for one, other in itertools.combinations(sorted(uses), 2)
            if one[2] != other[2] and not forgotten_between(history, one[1], other[0])]


@needs_root
def test_a_task_that_hangs_in_a_hook_would_be_noticed():
    submit("--wrap 'sleep 60'")
    wait_for(stepds)
    wait_for(lambda: not stuck_in_gpuguard(0))
    settings("probe_timeout=8")
    job = submit("-p gpu -G1 --gpu-check --wrap true", STANDIN_FAULT="hang")
    wait_for(lambda: any("gpuguard.so" in stack for stack in stuck_in_gpuguard(1)))
    wait_for(lambda: not must(f"squeue -hj {job}"))


@needs_root
def test_faults_hurt_no_job_and_no_node():
    chance = random.Random(SEED)
    start_with_small_state_disks()
    script("began=$EPOCHREALTIME; sleep 0.$((RANDOM % 6))",
           "stepd=$PPID; [[ $(</proc/$stepd/comm) == slurmstepd ]] || stepd=$(ps -o ppid= -p $stepd)",
           "age=$(ps -o etimes= -p $stepd)",
           "run=$SLURM_JOB_ID.${SLURM_RESTART_COUNT:-0}",
           "echo $SLURMD_NODENAME $run ${GPUGUARD_PORTS:-none} ${age:-60} $began $EPOCHREALTIME >>tasks", name="task")
    must("chmod 755 task; install -m 666 /dev/null tasks")
    orders = [(chance.choice(list(KINDS)), chance.choice(USERS)) for _ in range(JOBS)]
    lost = set()
    with ThreadPoolExecutor(6) as pool:
        sent = [pool.submit(send, *order) for order in orders]
        history = break_things(chance, lost, lambda: all(future.done() for future in sent))
    results = [future.result() for future in sent if future.result()[1]]
    wait_for(lambda: kill_slurmstepd(chance) or cancel_lost_jobs(lost) or not must("squeue -ah"), 300)

    tasks, without_ports = tasks_run()
    printed = Counter(re.findall(r"(?m)gpuguard.* \[([a-z-]+)\]$", must("cat out.*")))
    print(f"seed {SEED}: {JOBS} submissions, {len(tasks)} tasks with ports and {without_ports} without; "
          f"{len(lost)} jobs and {JOBS - len(results)} clients lost by Slurm; "
          f"{dict(Counter(name for name, _, _ in history))}; {dict(printed)}")
    assert len(lost) < JOBS / 10 and len(results) > JOBS * 0.9
    assert must("sinfo -hR") == "" and not re.search("(?i)drain", (DIR / "log/slurmctld.log").read_text())
    assert [pair for pair in results if pair[0] != "forgot" and set(pair[1].codes) - EXPECTED] == []
    assert [pair for pair in results if pair[1].status != 0 and "no-gpu-request" not in pair[1].codes
            and not re.search(r"(?m)^(sbatch|srun|salloc): (?!.*gpuguard)", pair[1].err)] == []
    said = must(f"cat out.* {DIR}/log/*.log") + "".join(result.err for _, result in results)
    assert re.findall(".*(?:Segmentation fault|Bus error|Aborted).*", said) == []
    assert any(result.codes == ["no-gpu-request"] for _, result in results) and len(tasks) > JOBS / 2
    assert set(printed) - EXPECTED == {"driver-hung"}
    stopped = re.findall(r"\d+", run("grep -l no-gpu-allocated out.*").out)
    stopped_sruns = sum("no-gpu-allocated" in result.codes for _, result in results)
    deprived = jobs_that_slurm_gave_no_gpu()
    assert set(stopped) <= deprived and len(stopped) + stopped_sruns <= len(deprived)
    assert "fault is in the request" not in said
    assert printed["driver-hung"] <= sum(kind == "hung driver" for kind, _ in orders)
    assert overlaps(tasks, history) == [] and moved_ranges(tasks, history) == []
    wait_for(lambda: not stepds() and not run("pgrep -x gpuguard -r R,S,D,T").out)

    # No range has leaked if every node can still hand out its whole pool.
    settings(f"ports=25000-{25000 + 10 * RANGES - 1} submit=off")
    for node in NODES:
        (state_dir(node) / "fruitless-sweep").unlink(missing_ok=True)
        held = {hold(f"-p {node[:3]} -w {node}")[1].get("GPUGUARD_PORTS") for _ in range(RANGES)}
        assert len(held - {None}) == RANGES
    drain_queue()
