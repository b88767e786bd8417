"""Real jobs write the log, and gpuguard report reads it."""
# sandbox: --accounting --driver
import json
import os
import pwd
import re
import time
from pathlib import Path

import pytest

import sick
from accounting import recorded
from cluster import BUILD, allocate, batch, end, finish, must, needs_root, run, settings, start, state, submit, wait_for
from measured import ON_GPU1, Job, await_usage, events

pytestmark = [needs_root, pytest.mark.usefixtures("standin_work")]
ME = pwd.getpwuid(os.getuid()).pw_name


class Log:
    """Does a syslog daemon's work. The socket holds only ten lines, so `collect` must come often."""

    def __init__(self, syslog):
        self.syslog, self.lines = syslog, []

    def collect(self):
        self.lines += [f"{time.strftime('%b %e %T')} host {line.split('>', 1)[1]}\n" for line in self.syslog()]
        Path("log").write_text("".join(self.lines))
        return self.lines

    def await_usage(self, job, count=1):
        def lines_of_job():
            return [event for event in events(self.collect(), "gpu-usage") if event["job"] == str(job)]
        wait_for(lambda: len(lines_of_job()) >= count)
        return lines_of_job()

    def report(self):
        self.collect()
        found = json.loads(must("gpuguard report --json log"))
        assert (found["lines"], found["unreadable_lines"]) == (len(self.lines), 0)
        return found


@pytest.fixture
def log(syslog):
    return Log(syslog)


def hours(lines, key):
    return pytest.approx(sum(int(line[key]) for line in lines) / 3600, abs=0.0001)


def test_a_day_on_a_cluster(log, monkeypatch):
    monkeypatch.delenv("LD_LIBRARY_PATH")
    assert run("sbatch -p gpu --wrap true").codes == ["no-gpu-request"]
    log.collect()
    wasteful = Job(f"{ON_GPU1} --gres=gpu:4", "standin-work 0 90 stop")
    wasteful.await_code("gpus-idle")
    wasteful.stop()
    usage = log.await_usage(wasteful.id)

    settings("idle=enforce idle_after=2s idle_limit=4s")
    ended = Job(f"{ON_GPU1} -G1", "sleep 600")
    assert "idle-limit" in ended.await_end()
    usage += log.await_usage(ended.id)

    settings("idle=off")
    # A job that names its node is not moved, so gpu2 is kept busy instead.
    blocker = allocate("-p gpu -w gpu2 --gres=gpu:2")
    moved = submit("-p gpu -G1 --gpu-check=requeue --wrap true", STANDIN_ON="gpu1", STANDIN_ERROR="999")
    wait_for(lambda: events(log.collect(), "gpu-check"))
    end(blocker)
    wait_for(lambda: not run(f"scontrol update job={moved} StartTime=now; squeue -hj {moved}").out, 300)
    assert state(moved) == "COMPLETED"
    assert batch("-p gpu -w gpu2 -G1 --gpu-check --wrap true", STANDIN_ERROR="802").codes == ["fabric-not-ready"]
    # This job brings a driver library of its own, so the fault may be its own too.
    assert batch("-p gpu -w gpu2 -G1 --gpu-check --wrap true", STANDIN_ERROR="999",
                 LD_LIBRARY_PATH=str(BUILD / "doubles")).codes == ["driver-error"]
    log.collect()

    with sick.cured_afterwards():
        sick.make("here", sick=2, open=15)
        drained = run("gpuguard health --drain", SLURMD_NODENAME="gpu1")
    resumed = run("gpuguard health --drain", SLURMD_NODENAME="gpu1")
    sick.put_back("gpu1")
    assert (drained.status, resumed.status) == (1, 0)

    recorded(moved, "state")
    found = log.report()
    expected = dict(refused=1, refused_then_gpu_job=1, would_refuse_jobs=0, measured_jobs=2, idle_warned_jobs=2,
                    ended_jobs=1, requeued_jobs=1, stopped_jobs=2, faults_reported_by_jobs=2, unclear_faults=1,
                    faults_found_by_health=1, drains=1, resumes=1,
                    gpu_hours=hours(usage, "held_seconds"), idle_gpu_hours=hours(usage, "idle_seconds"))
    assert {key: found[key] for key in expected} == expected
    assert {row["cause"]: row["idle_gpu_hours"] for row in found["idle_causes"]} == {
        line.get("cause", "(unknown)"): hours([line], "idle_seconds") for line in usage}
    assert usage[0]["cause"] == "one-process"
    assert [(row["node"], row["last_fault_by_job"], row["last_fault_by_health"]) for row in found["nodes"]] == [
        ("gpu1", "driver-error", "gpu-lost"), ("gpu2", "fabric-not-ready", None)]
    assert [(row["user"], row["ended_jobs"], row["requeued_jobs"]) for row in found["users"]] == [(ME, 1, 1)]

    screen = must("gpuguard report log")
    for words in ("Within a day: 1 corrected.", "one process for many GPUs", "no program used the GPU", "2 warned, 1 ended.",
                  "1 requeued, 2 stopped.", "reported by jobs (not verified): 2, on 2 nodes"):
        assert words in screen, screen
    assert len(screen.splitlines()) <= 30, screen


def test_a_job_in_parts_counts_once_and_is_not_warned_under_log(log):
    settings("idle=log idle_after=2s")
    job = allocate(f"{ON_GPU1} -G1")
    measured = 0
    for part in (1, 2):
        step = start(f"srun --jobid={job} standin-work 0 0 stop{part}")
        # A later line waits until the time held has doubled.
        await_usage(job, lambda usage: usage["held_seconds"] > 2 * measured + 3 and usage["gpus"][0]["idle_now_seconds"] > 2)
        Path(f"stop{part}").touch()
        assert finish(step).status == 0
        usage = log.await_usage(job, part)
        measured = int(usage[0]["held_seconds"])
    found = log.report()
    assert usage[1]["part"] == "2" and events(log.lines, "gpus-idle")
    assert [found[key] for key in ("measured_jobs", "idle_warned_jobs", "gpu_hours", "idle_gpu_hours")] == [
        1, 0, hours(usage, "held_seconds"), hours(usage, "idle_seconds")]


def test_the_log_alone_shows_a_correction(log):
    assert run("sbatch -p gpu --wrap true").codes == ["no-gpu-request"]
    log.collect()
    # The log has whole seconds, and the job's start must not seem to lie before the refusal.
    time.sleep(2)
    job = Job(f"{ON_GPU1} -G1", "standin-work 0 90 stop")
    job.await_measured(2)
    job.stop()
    log.await_usage(job.id)
    screen = must("PATH=/nowhere $(command -v gpuguard) report log")
    assert re.search(r"(?s)Within a day: 1 corrected\..*Idle GPUs: 0 of.*Past jobs were not read", screen), screen
