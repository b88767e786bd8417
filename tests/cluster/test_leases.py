"""Who holds which range, and when it comes back."""
import fcntl
import os
import shutil
import signal
import socket
from pathlib import Path

import pytest

from cluster import (BUILD, DIR, NODES, PLUGIN, allocate, daemons, end, finish, hold, job_rpc_count, leases, must,
                     needs_isolation, needs_root, ports_of, rpc_count, run, settings, start, state_dir, stepds,
                     variables_of, wait_for)

ONE_RANGE = "ports=25000-25009"


@pytest.fixture(autouse=True)
def empty_tables():
    for node in NODES:
        shutil.rmtree(state_dir(node), ignore_errors=True)


def idle_allocation():
    """A job that has a lease and no step. The node does not see it end."""
    job = allocate()
    must(f"srun --jobid={job} true")
    return job


def test_a_range_lasts_across_steps_gaps_restarts_and_upgrades():
    settings("ports=25000-25019")
    job = allocate()
    step = f"srun --jobid={job} printenv GPUGUARD_PORTS"
    own = must(step)
    assert hold()[1]["GPUGUARD_PORTS"] != own
    assert "GPUGUARD_PORTS" not in hold()[1], "a live job's range was taken between its steps"
    daemons("restart cpu1")
    assert must(step) == own
    settings("ports=25003-25100 ports_per_job=4",
             plugin=Path(shutil.copy(BUILD / "lib/gpuguard/gpuguard.so", ".")).resolve())
    assert must(step) == own
    assert int(hold()[1]["GPUGUARD_PORT_FIRST"]) > 25019


@needs_isolation
def test_a_table_of_format_1_is_read():
    job = allocate()
    must("srun true")
    wait_for(lambda: not leases("cpu1"))
    boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    (state_dir("cpu1") / "leases").write_text(f"gpuguard-leases 1 {boot:45}\n{job:10} 27770 27779        1\n")
    assert must(f"srun --jobid={job} printenv GPUGUARD_PORTS") == "27770-27779"


def test_a_range_with_a_port_in_use_is_passed_over():
    settings("ports=25000-25019")
    with socket.create_server(("127.0.0.1", 25007)):
        assert [ports_of()["GPUGUARD_PORTS"] for _ in range(2)] == ["25010-25019"] * 2


def test_components_of_a_heterogeneous_job_do_not_overlap():
    # Slurm puts components on different nodes, so these nodes share one table.
    settings(f"state_dir={os.getcwd()}/state")
    lines = must("srun -l -p cpu : -p gpu -G1 printenv GPUGUARD_PORTS GPUGUARD_RENDEZVOUS_PORT").splitlines()
    first, second = ([line.split()[-1] for line in lines if line.split(":")[0].strip().endswith(str(n))] for n in (0, 1))
    assert first[0] != second[0] and first[1] == second[1] == first[0].split("-")[1]


@needs_isolation
@pytest.mark.parametrize("ending", ["completion", "cancel", "time-out", "requeue"])
def test_a_batch_jobs_range_comes_back_as_it_ends(ending):
    job, _ = hold("-t 10")
    assert job in leases("cpu1")
    must({"completion": f"scancel -f -s USR1 {job}", "time-out": f"scontrol update job={job} endtime=now+2",
          "requeue": f"scontrol requeuehold {job}"}.get(ending, f"scancel {job}"))
    wait_for(lambda: os.listdir(state_dir("cpu1")) == ["leases"] and not leases("cpu1"), 90)


@needs_isolation
def test_a_lone_srun_gives_its_ranges_back_and_a_step_does_not():
    must("srun -p gpu -N2 --gres=gpu:1 true")
    wait_for(lambda: not leases("gpu1") and not leases("gpu2"))
    inner = f"srun --overlap true; grep -c \" $SLURM_JOB_ID \" {state_dir('cpu1')}/leases"
    assert must(f"srun sh -c '{inner}'") == "1"
    job = idle_allocation()
    must(f"srun --jobid={job} --interactive --pty true")
    wait_for(lambda: not stepds(job))
    assert job in leases("cpu1")


@needs_isolation
@pytest.mark.parametrize("ending", ["allocation", "killed stepd", "pid of another namespace"])
def test_a_range_whose_job_ended_unseen_is_taken_back_when_it_is_needed(ending):
    settings(ONE_RANGE)
    job, variables = hold() if ending == "killed stepd" else (idle_allocation(), {})
    if variables:
        for pid in stepds(job) + [int(variables["SLURM_TASK_PID"])]:
            os.kill(pid, signal.SIGKILL)
    end(job)
    if ending.startswith("pid"):
        must(f"sed -i '2s/.\\{{8\\}}$/       1/' {state_dir('cpu1')}/leases")
    assert job in leases("cpu1")
    Path("draft").write_text(f"optional {PLUGIN} state_dir={state_dir('cpu1')}\n")
    assert '"leases_readable": true, "leases": []' in run("gpuguard doctor --json --plugstack draft").out
    assert ports_of()["GPUGUARD_PORTS"] == "25000-25009" and job not in leases("cpu1")


def test_a_full_pool_of_idle_allocations_costs_one_question_and_then_none():
    settings("ports=25000-25079")
    idle = [idle_allocation() for _ in range(8)]
    before = job_rpc_count()
    assert ports_of() == {} and job_rpc_count() == before + 1
    must(f"touch -d '4 seconds' {state_dir('cpu1')}/fruitless-sweep")
    assert ports_of() == {} and job_rpc_count() == before + 1
    end(idle[3])
    must(f"touch -d '1 minute ago' {state_dir('cpu1')}/fruitless-sweep")
    assert ports_of() != {} and set(idle) - set(leases("cpu1")) == {idle[3]}


@needs_isolation
def test_a_large_table_of_ended_jobs_never_needs_the_list_of_all_jobs():
    must("srun true")
    boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    wait_for(lambda: not leases("cpu1"))
    (state_dir("cpu1") / "leases").write_text(f"gpuguard-leases 1 {boot:45}\n" + "".join(
        f"{900000 + n:10} {25000 + 10 * n} {25009 + 10 * n}        1\n" for n in range(440)))
    before = rpc_count("JOB_INFO")
    assert ports_of() != {} and rpc_count("JOB_INFO") == before


@needs_isolation
def test_a_step_over_two_nodes_gets_its_first_choice_back_from_an_ended_job():
    settings("ports=25000-25019 port_vars=master")
    job = allocate("-p gpu -G1 -w gpu1")
    must(f"srun --jobid={job} true")
    end(job)
    must("srun true")
    result = run("salloc -Q -p gpu -N2 --gres=gpu:1 sh -c 'srun -N1 -n1 -w gpu1 true; srun -N2 true'")
    assert (result.status, result.codes) == (0, []) and job not in leases("gpu1")


@needs_isolation
def test_a_lease_in_doubt_is_kept():
    settings(ONE_RANGE)
    lost = idle_allocation()
    end(lost)
    job = allocate()
    controller = int((DIR / "slurmctld.process").read_text())
    # srun runs its prolog after the controller has created the step, and before the node hears of it.
    Path("freeze").write_text(f"#!/bin/sh\nkill -STOP {controller}\n")
    Path("freeze").chmod(0o755)
    step = start(f"srun --jobid={job} --prolog=./freeze sh -c 'echo ran$GPUGUARD_PORTS >out'")
    try:
        wait_for(Path("out").exists)
    finally:
        os.kill(controller, signal.SIGCONT)
    assert finish(step).status == 0 and Path("out").read_text() == "ran\n" and lost in leases("cpu1")
    must(f"srun --jobid={job} true")


def test_a_reboot_empties_the_table():
    settings(ONE_RANGE)
    must("srun true")
    wait_for(lambda: not leases("cpu1"))
    (state_dir("cpu1") / "leases").write_text(f"gpuguard-leases 1 {'0' * 36:45}\n{999:10} 25000 25009        1\n")
    assert ports_of()["GPUGUARD_PORTS"] == "25000-25009"


def test_after_the_state_folder_is_deleted_a_range_in_use_is_still_passed_over():
    settings("ports=25000-25019")
    _, variables = hold()
    shutil.rmtree(state_dir("cpu1"))
    with socket.create_server(("127.0.0.1", int(variables["JUPYTER_PORT"]))):
        assert variables["GPUGUARD_PORTS"] not in [ports_of()["GPUGUARD_PORTS"] for _ in range(2)]


def test_an_array_larger_than_the_pool():
    settings("ports=25000-25049")
    # The first 16 tasks fill the node, and wait for each other.
    body = ('p=$GPUGUARD_PORTS; if [ "$p" ]; then mkdir held.$p || echo CLASH; fi; touch up.$SLURM_JOB_ID; '
            'until [ $(ls up.* | wc -l) -ge 16 ]; do sleep 0.2; done; if [ "$p" ]; then rmdir held.$p; fi; echo ran $p')
    must(f"sbatch -W --array=1-40 --wrap '{body}'")
    lines = [path.read_text() for path in Path().glob("slurm-*.out")]
    assert len(lines) == 40 and all(line.startswith("ran") for line in lines) and len(set(lines)) == 6
    wait_for(lambda: not leases("cpu1"))
    assert len(ports_of()) > 1


@pytest.mark.parametrize("damage, cause", [
    ("true", "No such file"), ("mkdir -p a real; ln -s ../real a/state", "a link"),
    ("mkdir -p a/state; chmod 777 a/state", "others can write"),
    ("mkdir -p a/state; ln -s ../../victim a/state/leases", "cannot be opened"),
    ("mkdir -p a/state; ln victim a/state/leases", "cannot be opened"),
    ("mkdir -p a/state; mkfifo a/state/leases", "cannot be opened"),
    ("mkdir -p a/state; printf '%-63s\\n' 'gpuguard-leases 2' >a/state/leases", "newer gpuguard"),
    ("mkdir -p a/state; touch a/state/leases", "locked"),
    pytest.param("mkdir -p a/state; chown 65534 a/state", "does not belong", marks=needs_root)])
def test_a_bad_state_folder_costs_only_the_variables(syslog, damage, cause):
    Path("victim").write_text("untouched")
    inherited = {name: value for name, value in variables_of(must("srun env")).items()
                 if "GPUGUARD" in name or name in ("JUPYTER_PORT", "VISDOM_PORT", "TENSORBOARD_PORT")}
    settings(f"state_dir={os.getcwd()}/a/state/", "required")
    must(damage)
    with open("a/state/leases" if cause == "locked" else "victim") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        result = run("srun sh -c 'env | grep -v ^SLURM | grep PORT >&2; gpuguard ports'", **inherited)
    assert result.codes == ["no-ports"] and cause in result.out and "PORT" not in result.err
    assert any("event=no-ports" in line and cause in line for line in syslog())
    assert Path("victim").read_text() == "untouched" and not list(Path().glob("real/*"))


@needs_root
def test_a_full_state_folder_costs_only_the_variables_and_only_while_it_is_full():
    must("mkdir small; mount -t tmpfs -o size=16k,mode=755 none small; cat /dev/zero >small/filler || true")
    settings(f"state_dir={os.getcwd()}/small/state", "required")
    daemons("restart cpu1")
    result = run("srun gpuguard ports")
    assert result.codes == ["no-ports"] and "No space left" in result.out
    os.unlink("small/filler")
    assert "JUPYTER_PORT" in ports_of()
