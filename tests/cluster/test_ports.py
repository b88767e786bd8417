"""Leases, and the variables made from them."""
import json
import os
import re
import shutil
import signal
import socket
from pathlib import Path

import pytest

from cluster import (BUILD, DIR, NOBODY, batch, daemons, finish, hold, leases, must, needs_isolation, needs_root, run,
                     settings, start, state, state_dir, stepds, submit, variables_of, wait_for)

ONE_RANGE = "ports=25000-25009"
SHOW = "sh -c 'echo $SLURMD_NODENAME $GPUGUARD_PORT_LAST $GPUGUARD_RENDEZVOUS_PORT'"


def ports_of(command="srun env", **variables):
    found = variables_of(must(command, **variables))
    return {name: value for name, value in found.items() if "PORT" in name and not name.startswith("SLURM")}


def allocate(flags=""):
    return int(re.search(r"Granted job allocation (\d+)", run(f"salloc --no-shell {flags}").err)[1])


def lose_epilog(job):
    settings(ONE_RANGE + f" state_dir={DIR}/elsewhere")
    must(f"scancel {job}")
    wait_for(lambda: not run(f"squeue -hj {job}").out)
    settings(ONE_RANGE)


def test_two_jobs_on_a_node_have_different_ports(keyword):
    (job, first), (_, second) = hold(), hold()
    base = 25000 + job % 440 * 10
    assert {name: value for name, value in first.items() if "PORT" in name and not name.startswith("SLURM")} == {
        "GPUGUARD_PORTS": f"{base}-{base + 9}", "GPUGUARD_PORT_FIRST": str(base), "GPUGUARD_PORT_LAST": str(base + 9),
        "GPUGUARD_RENDEZVOUS_PORT": str(base + 9), "JUPYTER_PORT": str(base), "JUPYTER_PORT_RETRIES": "4",
        "VISDOM_PORT": str(base + 5), "TENSORBOARD_PORT": str(base + 6)}
    assert first["JUPYTER_PORT"] != second["JUPYTER_PORT"] and first["VISDOM_PORT"] != second["VISDOM_PORT"]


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
@pytest.mark.parametrize("ending", ["completion", "cancel", "time-out", "requeue", "killed stepd"])
def test_the_range_comes_back(ending):
    job, variables = hold("-t 10")
    assert job in leases("cpu1")
    if ending == "killed stepd":
        for pid in stepds(job) + [int(variables["SLURM_TASK_PID"])]:
            os.kill(pid, signal.SIGKILL)
    must({"completion": f"scancel -f -s USR1 {job}", "time-out": f"scontrol update job={job} endtime=now+2",
          "requeue": f"scontrol requeuehold {job}"}.get(ending, f"scancel {job}"))
    wait_for(lambda: os.listdir(state_dir("cpu1")) == ["leases"] and not leases("cpu1"), 90)


def test_a_lost_epilog_is_made_good_when_the_pool_runs_out():
    settings(ONE_RANGE)
    job, _ = hold()
    lose_epilog(job)
    assert job in leases("cpu1")
    assert ports_of()["GPUGUARD_PORTS"] == "25000-25009" and job not in leases("cpu1")


@needs_isolation
def test_a_lease_in_doubt_is_kept():
    settings(ONE_RANGE)
    lost, _ = hold()
    lose_epilog(lost)
    job = allocate()
    controller = int((DIR / "slurmctld.process").read_text())
    # srun runs its prolog after the controller has created the step, and before the node hears of it.
    Path("freeze").write_text(f"#!/bin/sh\nkill -STOP {controller}\n")
    Path("freeze").chmod(0o755)
    step = start(f"srun --jobid={job} --prolog=./freeze sh -c 'echo ran$GPUGUARD_PORTS >out'")
    try:
        wait_for(Path("out").exists, 9)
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


def test_deleting_the_state_folder_under_a_job_gives_nobody_its_range():
    settings(ONE_RANGE)
    job, _ = hold()
    shutil.rmtree(state_dir("cpu1"))
    assert ports_of() == {}
    assert must(f"srun --jobid={job} --overlap printenv GPUGUARD_PORTS") == "25000-25009"


def test_an_array_larger_than_the_pool():
    settings("ports=25000-25049")
    body = 'p=$GPUGUARD_PORTS; if [ "$p" ]; then mkdir held.$p || echo CLASH; sleep 0.5; rmdir held.$p; fi; echo ran $p'
    must(f"sbatch -W --array=1-40 --wrap '{body}'")
    lines = [path.read_text() for path in Path().glob("slurm-*.out")]
    assert len(lines) == 40 and all(line.startswith("ran") for line in lines)
    assert len(set(lines)) == 6 and sum(line != "ran\n" for line in lines) > 5
    wait_for(lambda: not leases("cpu1"))


@pytest.mark.parametrize("damage, cause", [
    ("true", "No such file"), ("mkdir -p a real; ln -s ../real a/state", "a link"),
    ("mkdir -p a/state; chmod 777 a/state", "others can write"),
    ("mkdir -p a/state; ln -s ../../victim a/state/leases", "cannot be opened"),
    ("mkdir -p a/state; ln victim a/state/leases", "cannot be opened"),
    ("mkdir -p a/state; mkfifo a/state/leases", "cannot be opened"),
    ("mkdir -p a/state; printf '%-63s\\n' 'gpuguard-leases 2' >a/state/leases", "newer gpuguard"),
    ("mkdir -p a/state; touch a/state/leases; (flock a/state/leases sleep 8 >/dev/null 2>&1 &)", "locked"),
    pytest.param("mkdir -p a/state; chown 65534 a/state", "does not belong", marks=needs_root)])
def test_a_bad_state_folder_costs_only_the_variables(syslog, damage, cause):
    Path("victim").write_text("untouched")
    inherited = ports_of("srun env")
    inherited["SLURM_GPUGUARD_EXPORTED"] = variables_of(must("srun env"))["SLURM_GPUGUARD_EXPORTED"]
    inherited.update(variables_of(inherited["SLURM_GPUGUARD_EXPORTED"].replace(",", "\n")))
    settings(f"state_dir={os.getcwd()}/a/state/", "required")
    must(damage)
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


def test_a_value_that_the_user_set_stands_and_an_inherited_one_is_replaced():
    own = ports_of(JUPYTER_PORT="9999")
    assert own["JUPYTER_PORT"] == "9999" and "JUPYTER_PORT_RETRIES" not in own
    batch("--wrap 'env >outer; TENSORBOARD_PORT=7777 sbatch -W -o inner --wrap env'")
    outer, inner = (variables_of(Path(name).read_text()) for name in ("outer", "inner"))
    assert inner["JUPYTER_PORT"] == inner["GPUGUARD_PORT_FIRST"] != outer["JUPYTER_PORT"]
    assert inner["GPUGUARD_RENDEZVOUS_PORT"] == inner["GPUGUARD_PORT_LAST"] and inner["TENSORBOARD_PORT"] == "7777"


def test_an_inherited_value_is_replaced_after_a_tool_has_cleared_slurms_variables():
    must("""srun bash -c 'env >outer; c=$SLURM_CONF; unset ${!SLURM_@}; SLURM_CONF=$c srun env >inner'""")
    outer, inner = (variables_of(Path(name).read_text()) for name in ("outer", "inner"))
    assert inner["JUPYTER_PORT"] == inner["GPUGUARD_PORT_FIRST"] != outer["JUPYTER_PORT"]


def test_an_invalid_pool_is_not_called_the_sites_choice():
    settings("ports=25000-x")
    assert "invalid setting" in run("srun gpuguard ports").out


def test_port_settings():
    assert "MASTER_PORT" not in ports_of() and "MASTER_ADDR" not in must("srun env")
    settings("port_vars=visdom,master ports_per_job=4")
    ports = ports_of()
    assert ports["MASTER_PORT"] == ports["PET_MASTER_PORT"] == ports["GPUGUARD_RENDEZVOUS_PORT"]
    assert "JUPYTER_PORT" not in ports and int(ports["VISDOM_PORT"]) == int(ports["GPUGUARD_PORT_FIRST"]) + 1
    settings("ports=off")
    assert ports_of() == {} and "switched ports off" in run("srun gpuguard ports").out


def take_next_jobs_range(node):
    """Makes `node` pass over the range that the next job tries first, in a pool of two."""
    settings("ports=25000-25019 port_vars=master")
    hold(f"-p gpu -G1 -w {node}")
    must(f"scancel {submit('-H --wrap true')}")


@needs_isolation
@pytest.mark.parametrize("export", ["ALL", "NONE"])
def test_a_batch_jobs_rendezvous_port_is_its_first_nodes(export):
    take_next_jobs_range("gpu1")
    Path("show").write_text(f"#!/bin/sh\n{SHOW.replace('sh -c', '/bin/sh -c')}\n")
    result = batch(f"-p gpu -N2 --gres=gpu:1 --wrap 'srun --export={export} /bin/sh show'")
    first, second = sorted(line.split() for line in result.out.splitlines())
    assert first[1] != second[1] and first[2] == second[2] == first[1]


@needs_isolation
def test_a_heterogeneous_batch_job_has_one_rendezvous_port():
    take_next_jobs_range("gpu1")
    Path("show").write_text(SHOW)
    result = batch("-p gpu -G1 -w gpu1 : -p cpu --wrap 'sh show; srun --het-group=0,1 sh show; srun --het-group=1 sh show'")
    lines = [line.split() for line in result.out.splitlines()]
    assert len(lines) == 4 and {line[2] for line in lines} == {lines[0][1]}


@needs_isolation
@pytest.mark.parametrize("crowded, codes", [("gpu2", []), ("gpu1", ["rendezvous-not-leased"])])
def test_without_a_batch_step_the_port_is_derived_and_says_when_it_is_not_leased(crowded, codes):
    take_next_jobs_range(crowded)
    result = run(f"srun -p gpu -N2 --gres=gpu:1 {SHOW}")
    first, second = sorted(line.split() for line in result.out.splitlines())
    assert first[2] == second[2] and (first[1] == first[2]) == (not codes) and result.codes == codes


@needs_isolation
def test_only_the_ports_command_mentions_it_unless_master_port_is_set():
    take_next_jobs_range("gpu1")
    settings("ports=25000-25019")
    result = run("srun -p gpu -N2 --gres=gpu:1 gpuguard ports")
    assert result.err == "" and result.codes == ["rendezvous-not-leased"]


def test_the_ports_command_prints_the_same_inside_and_outside():
    settings("login_host=login.example.org")
    job = submit("--array=5 --wrap 'gpuguard ports >tmp; mv tmp inside; sleep 600'")
    wait_for(Path("inside").exists)
    text = must(f"gpuguard ports {job}_5", JUPYTER_PORT="1234", SLURM_NTASKS="99")
    assert text == Path("inside").read_text().strip() == must(f"gpuguard ports {job}")
    report = json.loads(must(f"gpuguard ports --json {job}"))
    assert report["first"] == report["services"]["jupyter"]["port"] == leases("cpu1")[job]
    assert "@login.example.org " in report["tunnel"] and report["tunnel"] in text
    assert "has ports" in must("salloc -Q gpuguard ports")


def test_the_ports_command_names_the_cause_when_it_cannot_help():
    waiting, ended = submit("-H --wrap true"), submit("-W --wrap true")
    wait_for(lambda: state(ended) == "COMPLETED")
    for job, cause in [(waiting, "still waiting"), (ended, "has ended"), (987654, "knows no job"), ("x1", "not a job id")]:
        result = run(f"gpuguard ports {job}")
        assert result.status == 2 and cause in result.err
    text = must("srun env SLURM_SUBMIT_HOST='-oProxyCommand=$(x)' gpuguard ports")
    assert "@LOGIN_HOST" in text and "Proxy" not in text


@needs_isolation
def test_outside_a_job_the_port_is_stable_for_the_user():
    def port(prefix=""):
        return json.loads(must(prefix + "gpuguard ports --json"))["services"]["visdom"]["port"]

    own = port()
    assert own == 29600 + os.getuid() % 3168
    with socket.create_server(("127.0.0.1", own)):
        assert port() == own
    if os.geteuid() == 0:
        theirs = port(NOBODY)
        with socket.create_server(("127.0.0.1", theirs)):
            assert port(NOBODY) == theirs + 1
