"""--gpu-check=requeue and on_node_fault, on nodes that the stand-in driver makes sick."""
import re
import time
from pathlib import Path

import pytest

import sick
from cluster import DIR, NOBODY, batch, cloud, end, hold, must, needs_root, run, script, settings, state, submit, wait_for

SICK = {"STANDIN_ON": "gpu1", "STANDIN_ERROR": "999"}
MOVABLE = "-p gpu --gres=gpu:1 --gpu-check=requeue"
RECORD = "--wrap 'echo $SLURMD_NODENAME >>ran.$SLURM_JOB_ID'"
# Slurm tries the node of the lowest weight first.
GPU1_FIRST = [("Gres=gpu:v100:2", "Gres=gpu:v100:2 Weight=5")]


@pytest.fixture(scope="module", autouse=True)
def gpu1_comes_first(configuration):
    configuration.apply(cloud("NodeName=far[1-4] State=CLOUD\nPartitionName=far Nodes=far[1-4]\n"
                              "PartitionName=only1 Nodes=gpu1"), GPU1_FIRST)


def field(job, name):
    return re.search(rf"\b{name}=(\S*)", must(f"scontrol show job {job}"))[1]


def hurry_until_done():
    """Spares the test the wait of a requeued job."""
    def is_done():
        waiting = re.findall(r"(\S+) PD BeginTime", must("squeue -rho '%i %t %r'"))
        if waiting:
            # A node rejects a job that comes back to it within the same second.
            time.sleep(1.1)
            run("; ".join(f"scontrol update job={job} StartTime=now" for job in waiting))
        return not must("squeue -h")
    wait_for(is_done, 300)


def output(job):
    return Path(f"slurm-{job}.out").read_text()


def test_a_job_moves_by_itself_and_keeps_its_own_exclusions(syslog):
    job = submit(f"{MOVABLE} --exclude=far[1-2],cpu1 {RECORD}", **SICK)
    # An idle controller looks at its queue only once a minute, unless something changes.
    wait_for(lambda: must("scontrol update partition=far state=up") or state(job) in ("COMPLETED", "FAILED"), 300)
    assert re.search(rf"setting begin to \S+ for JobId={job}\n", (DIR / "log/slurmctld.log").read_text())
    assert (state(job), Path(f"ran.{job}").read_text(), field(job, "Restarts")) == ("COMPLETED", "gpu2\n", "1")
    assert sorted(must(f"scontrol show hostnames {field(job, 'ExcNodeList')}").split()) == ["cpu1", "far1", "far2", "gpu1"]
    assert "was requeued, and now runs without gpu1 [job-requeued]" in output(job)
    (line,) = syslog()
    assert f"event=gpu-check code=driver-error fault=node node=gpu1 job={job} user=" in line
    assert line.endswith(" outcome=requeued")


@needs_root
def test_an_ordinary_user_is_told_why_and_not_to_submit_again():
    job = int(must(f"{NOBODY}sbatch --parsable --open-mode=append {MOVABLE} {RECORD}", **SICK))
    hurry_until_done()
    assert Path(f"ran.{job}").read_text() == "gpu2\n"
    assert re.findall(r"\[([a-z-]+)\]", output(job)) == ["driver-error", "job-requeued", "job-requeued"]
    assert "The fault is in node gpu1.\n" in output(job) and "--exclude" not in output(job)


@pytest.mark.parametrize("line, flags, is_carried", [
    ("", MOVABLE, True), ("on_node_fault=requeue", "-G1", True), ("", "-G1 --gpu-check", False),
    ("on_node_fault=requeue submit=off", "", False)])
def test_only_a_job_that_may_move_carries_its_choice_of_nodes(line, flags, is_carried):
    settings(line)
    intent = batch(f"{flags} -p only1,gpu -x far[1-3] --wrap 'printenv SLURM_GPUGUARD_INTENT'").out
    assert ("excluded=3" in intent, "only1,gpu" in intent) == (is_carried, is_carried), intent


def test_an_invalid_exclusion_gets_only_slurms_own_error():
    command = "sbatch -p gpu -G1 -x 'gpu[2-1]' --wrap true"
    with_plugin = run(f"{command} --gpu-check=requeue")
    (DIR / "plugstack.conf").write_text("")
    assert (with_plugin.status, with_plugin.err) == (1, run(command).err)


def test_all_30_tasks_of_an_array_finish():
    settings("probe=always on_node_fault=requeue")
    job = submit("-p gpu -G1 --array=1-30 --wrap 'echo $SLURMD_NODENAME >>ran.$SLURM_ARRAY_TASK_ID'", **SICK)
    hurry_until_done()
    assert [Path(f"ran.{task}").read_text() for task in range(1, 31)] == ["gpu2\n"] * 30
    assert must(f"squeue -t all -rhj {job} -o %T").split() == ["COMPLETED"] * 30
    assert sum("[job-requeued]" in output(f"{job}_{task}") for task in range(1, 31)) >= 4


def test_the_task_with_the_arrays_own_id_moves_alone():
    job = submit(f"{MOVABLE} --array=1-2 -H --wrap 'echo $SLURMD_NODENAME >>ran.$SLURM_ARRAY_TASK_ID'", **SICK)
    must(f"scontrol update job={job}_1 ExcNodeList=gpu1; scontrol release {job}_1")
    wait_for(Path("ran.1").exists)
    must(f"scontrol release {job}_2")
    hurry_until_done()
    assert (field(f"{job}_2", "JobId"), field(f"{job}_2", "Restarts"), field(f"{job}_1", "Restarts")) == (str(job), "1", "0")
    assert Path("ran.1").read_text() == Path("ran.2").read_text() == "gpu2\n"


@pytest.mark.parametrize("flags", ["--gpus-per-task=1 -n2", "--exclusive --gres=gpu:1 --mem=0", "-G1 -p only1,gpu",
                                   "--gpus-per-socket=1 --sockets-per-node=1", "--ntasks-per-gpu=1 -n1"])
def test_other_ways_to_ask_move_too(flags):
    job = submit(f"-p gpu --gpu-check=requeue {flags} {RECORD}", STANDIN_ON="gpu1", STANDIN_OPEN="15")
    hurry_until_done()
    assert (state(job), field(job, "Restarts")) == ("COMPLETED", "1"), output(job)


@pytest.mark.parametrize("flags, reason", [
    ("--no-requeue", "not requeueable"), ("-w gpu1", "--nodelist names this node"), ("-x gpu2", "no other node"),
    ("--gres=gpu:a100:1", "no other node"), ("--gres=gpu:3", "no other node"), ("-N2", "no other node"),
    ("-p only1", "no other node"), (": -p cpu", "heterogeneous")])
def test_a_job_that_cannot_move_is_stopped_and_told_why(flags, reason, syslog):
    result = batch(f"{MOVABLE} {flags} {script('echo ran')}", **SICK)
    assert (result.status, result.codes) == (1, ["driver-error", "not-requeued"]) and reason in result.out
    assert "--exclude=gpu1" in result.out and [line.split()[-1] for line in syslog()] == ["outcome=stopped"]


def test_it_waits_for_a_busy_node_and_not_for_a_drained_one():
    holder, _ = hold("-p gpu -w gpu2 -G2")
    job = submit(f"{MOVABLE} {RECORD}", **SICK)
    wait_for(lambda: field(job, "ExcNodeList") == "gpu1" or state(job) == "FAILED")
    end(holder)
    hurry_until_done()
    assert state(job) == "COMPLETED", output(job)
    must("scontrol update node=gpu2 state=drain reason=test")
    try:
        assert "no other node" in batch(f"{MOVABLE} --wrap true", **SICK).out
    finally:
        sick.put_back("gpu2")


@pytest.mark.parametrize("flags, variables, status, code", [
    (MOVABLE, {"STANDIN_ERROR": "804"}, 1, "compat-unsupported"), (MOVABLE, {"STANDIN_ERROR": "2"}, 1, "driver-error"),
    ("--gpu-check=requeue", {}, 1, "no-gpu-allocated"), (MOVABLE, {"STANDIN_ECC": "1"}, 0, "ecc-errors"),
    ("-p gpu -G1 --gpu-check=warn", SICK, 0, "driver-error")], ids=str)
def test_only_an_error_of_the_nodes_moves_a_job(flags, variables, status, code):
    settings("on_node_fault=requeue")
    result = batch(f"{flags} --wrap true", **variables)
    assert (result.status, result.codes) == (status, [code])


def test_a_script_that_has_started_is_never_run_again():
    result = batch(f"{MOVABLE} --wrap 'echo started; STANDIN_ERROR=999 srun true'")
    assert (result.codes, result.out.count("started\n")) == (["driver-error", "not-requeued"], 1)
    settings("on_node_fault=requeue")
    assert run("srun -p gpu -G1 --gpu-check true", **SICK).codes == ["driver-error"]


@needs_root
def test_other_restarts_and_own_exclusions_do_not_count_as_moves():
    lines = ('echo $SLURMD_NODENAME >>ran', '((SLURM_RESTART_COUNT < 3)) || exit 0',
             '((SLURM_RESTART_COUNT < 2)) || echo STANDIN_ERROR=999 >/run/standin',
             'scontrol requeue $SLURM_JOB_ID; sleep 60')
    job = submit(f"{MOVABLE} -x cpu1,far1 {script(*lines)}")
    with sick.cured_afterwards():
        hurry_until_done()
    assert (Path("ran").read_text().split(), state(job)) == (["gpu1"] * 3 + ["gpu2"], "COMPLETED"), output(job)
    assert "now runs without gpu1 [" in output(job)


def test_a_job_whose_exclusion_never_lasts_is_not_requeued_for_ever(configuration):
    configuration.apply("JobSubmitPlugins=lua", GPU1_FIRST, job_submit_lua="""
        function slurm_job_submit() return slurm.SUCCESS end
        function slurm_job_modify(job, record)
            if record.job_state % 256 == 0 then job.exc_nodes = "cpu1" end
            return slurm.SUCCESS
        end""")
    job = submit(f"{MOVABLE} {RECORD}", **SICK)
    hurry_until_done()
    assert (state(job), field(job, "Restarts")) == ("FAILED", "50") and "restarted too often" in output(job)


def test_it_gives_up_on_the_third_node(configuration):
    gres = (DIR / "gres.conf").read_text() + f"NodeName=cpu1 Name=gpu File={DIR}/dev/gpu0\n"
    configuration.apply(cloud("NodeName=far State=CLOUD Gres=gpu:1 Weight=9\nPartitionName=four Nodes=ALL"),
                        [("NodeName=cpu1 NodeAddr", "NodeName=cpu1 Gres=gpu:1 NodeAddr")], gres_conf=gres)
    job = submit(f"{MOVABLE} -p four {RECORD}", STANDIN_ERROR="802")
    hurry_until_done()
    assert (state(job), field(job, "Restarts")) == ("FAILED", "2") and "the third node" in output(job)
    assert re.search(r"now runs without \w+,\w+ \[", output(job))


@pytest.mark.parametrize("hook, body, outcome", [
    ("modify", "return slurm.ERROR", ("FAILED", "0")),
    ("modify", "if not was_asked then was_asked = true return slurm.ERROR end", ("COMPLETED", "1")),
    ("submit", "if not job.script then return slurm.ERROR end", ("COMPLETED", "1"))])
def test_a_site_that_refuses_changes_or_trials(configuration, hook, body, outcome):
    bodies = {"submit": "", "modify": "", hook: f"do {body} end"}
    configuration.apply("JobSubmitPlugins=lua", GPU1_FIRST, job_submit_lua="".join(
        f"function slurm_job_{name}(job) {text} return slurm.SUCCESS end\n" for name, text in bodies.items()))
    job = submit(f"{MOVABLE} {RECORD}", **SICK)
    hurry_until_done()
    assert (state(job), field(job, "Restarts")) == outcome, output(job)
    assert ("does not let it exclude" in output(job)) == (outcome[0] == "FAILED")
    assert "no other node" in batch(f"{MOVABLE} -x gpu2 --wrap true", **SICK).out
