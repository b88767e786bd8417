"""Mixed jobs from several users, while things break round them.

GPUGUARD_SOAK_JOBS and GPUGUARD_SOAK_SEED choose the length and the order.
"""
import itertools
import os
import random
import re
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from cluster import BUILD, DIR, NODES, daemons, drain_queue, hold, must, needs_root, run, script, settings, stepds, wait_for
from soak_faults import FAULTS, INSTALLED, delete_state_folder, kill_slurmstepd

JOBS = int(os.environ.get("GPUGUARD_SOAK_JOBS", 200))
SEED = int(os.environ.get("GPUGUARD_SOAK_SEED", 1))
USERS = (0, 1, 2, 65534)
RANGES = 6
PATIENCE = 25
# Not --gpus: Slurm 22.05 gives such a job no GPU if it starts just after the controller.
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
    daemons("restart")


def send(order):
    kind, user = order
    wait_for(lambda: len(run("squeue -ht pending").out.splitlines()) < 12, 300)
    return kind, run(f"setpriv --reuid={user} --regid={user} --clear-groups {KINDS[kind]}", timeout=300,
                     LD_LIBRARY_PATH=str(INSTALLED / "doubles"), SBATCH_OUTPUT="out.%j")


def cancel_lost_jobs(lost):
    """Slurm loses a message now and then when a daemon restarts, and the job then waits for minutes.

    Such a job is told from one that hangs in a hook: it has no process that has yet to start its task.
    """
    table = [line.split(None, 3) for line in must("ps -eo pid=,ppid=,etimes=,args=").splitlines()]
    daemons_of_steps = {pid for pid, _, _, words in table if words.startswith("slurmstepd: [")}
    old = [row for row in table if int(row[2]) >= PATIENCE and "<defunct>" not in row[3]]
    assert [row for row in old if re.match(r"\S*(gpuguard check|slurmstepd spank)", row[3])
            or (row[0] in daemons_of_steps and row[1] in daemons_of_steps)] == []
    for job, minutes, seconds in re.findall(r"(\d+) (\d+):(\d+)", run("squeue -ht running -o '%A %M'").out):
        if 60 * int(minutes) + int(seconds) > PATIENCE + 5 and job not in lost:
            assert [row for row in old if row[3].startswith(f"slurmstepd: [{job}.")
                    and row[0] not in [parent for _, parent, _, _ in table]] == []
            lost.add(job)
        if job in lost:
            run(f"scancel {job}")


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
    """Node, job, range, start and end of every task that had a range; and how many had none."""
    rows = [line.split() for line in Path("tasks").read_text().splitlines()]
    return [(node, job, ports, float(began), float(ended)) for node, job, ports, began, ended in rows
            if ports != "none"], sum(row[2] == "none" for row in rows)


def overlaps(tasks):
    by_range = defaultdict(list)
    for node, job, ports, began, ended in tasks:
        by_range[node, ports].append((began, ended, job))
    return [(key, one, other) for key, uses in by_range.items() for one, other in itertools.combinations(sorted(uses), 2)
            if one[2] != other[2] and other[0] < one[1]]


def moved_ranges(tasks, history):
    """Jobs whose range changed. Between two steps, only the state folder remembers it."""
    deletions = [(began, ended) for name, began, ended in history if name == delete_state_folder.__name__]
    by_job = defaultdict(list)
    for node, job, ports, began, ended in tasks:
        by_job[node, job].append((began, ended, ports))
    return [key for key, uses in by_job.items() for one, other in itertools.combinations(sorted(uses), 2)
            if one[2] != other[2] and not any(one[0] - 1 < ended and began < other[0] for began, ended in deletions)]


@needs_root
def test_faults_hurt_no_job_and_no_node():
    chance = random.Random(SEED)
    start_with_small_state_disks()
    script("began=$EPOCHREALTIME; sleep 0.$((RANDOM % 6))",
           "run=$SLURM_JOB_ID.${SLURM_RESTART_COUNT:-0}",
           "echo $SLURMD_NODENAME $run ${GPUGUARD_PORTS:-none} $began $EPOCHREALTIME >>tasks", name="task")
    must("chmod 755 task; install -m 666 /dev/null tasks")
    orders = [(chance.choice(list(KINDS)), chance.choice(USERS)) for _ in range(JOBS)]
    lost = set()
    with ThreadPoolExecutor(6) as pool:
        sent = [pool.submit(send, order) for order in orders]
        history = break_things(chance, lost, lambda: all(future.done() for future in sent))
    results = [future.result() for future in sent]
    wait_for(lambda: kill_slurmstepd(chance) or cancel_lost_jobs(lost) or not must("squeue -ah"), 300)

    tasks, without_ports = tasks_run()
    printed = Counter(re.findall(r"(?m)gpuguard.* \[([a-z-]+)\]$", must("cat out.*")))
    print(f"seed {SEED}: {JOBS} submissions, {len(tasks)} tasks with ports and {without_ports} without; "
          f"{len(lost)} jobs lost by Slurm; {dict(Counter(name for name, _, _ in history))}; {dict(printed)}")
    assert must("sinfo -hR") == "" and not re.search("(?i)drain", (DIR / "log/slurmctld.log").read_text())
    assert [pair for pair in results if pair[0] != "forgot" and set(pair[1].codes) - {"not-checked"}] == []
    assert [pair for pair in results if pair[1].status != 0 and "no-gpu-request" not in pair[1].codes
            and not re.search(r"(?m)^(sbatch|srun|salloc): (?!.*gpuguard)", pair[1].err)] == []
    said = must(f"cat out.* {DIR}/log/*.log") + "".join(result.err for _, result in results)
    assert re.findall(".*(?:Segmentation fault|Bus error|Aborted).*", said) == []
    assert any(result.codes == ["no-gpu-request"] for _, result in results) and len(tasks) > JOBS / 2
    assert set(printed) - {"not-checked"} == {"driver-hung"}
    assert printed["driver-hung"] <= sum(kind == "hung driver" for kind, _ in orders)
    assert overlaps(tasks) == [] and moved_ranges(tasks, history) == []
    wait_for(lambda: not stepds() and not run("pgrep -x gpuguard -r R,S,D,T").out)

    # No range has leaked if every node can still hand out its whole pool.
    settings(f"ports=25000-{25000 + 10 * RANGES - 1} submit=off")
    for node in NODES:
        held = {hold(f"-p {node[:3]} -w {node}")[1].get("GPUGUARD_PORTS") for _ in range(RANGES)}
        assert len(held - {None}) == RANGES
    drain_queue()
