"""The faults of the soak. Each one does its damage, and repairs what a node would not repair itself."""
import os
import shutil
import signal
import time
from pathlib import Path

from cluster import BUILD, DIR, NODES, daemons, run, state_dir, stepds

INSTALLED = DIR / "installed"


def kill_slurmstepd(chance):
    # Slurm itself drains a node whose slurmstepd dies before it has started the task.
    for victim in sorted(Path().glob("victim.*"))[:3]:
        _, job, task = victim.name.split(".")
        victim.unlink()
        for pid in stepds(job) + [int(task)]:
            try:
                os.kill(pid, signal.SIGKILL)
            except ProcessLookupError:
                pass
        run(f"scancel {job}")


def restart_slurmd(chance):
    daemons(f"restart {chance.choice(NODES)}")


def restart_slurmctld(chance):
    daemons("restart slurmctld")


def fill_state_folder(chance):
    filler = state_dir(chance.choice(NODES)).parent / "filler"
    assert "No space left" in run(f"cat /dev/zero >{filler}").err
    time.sleep(1)
    filler.unlink()


def delete_state_folder(chance):
    shutil.rmtree(state_dir(chance.choice(NODES)), ignore_errors=True)


def corrupt_caches(chance):
    for entry in Path("/dev/shm").glob("gpuguard-*/cluster-*"):
        with open(entry, "r+b") as file:
            file.seek(chance.randrange(60))
            file.write(chance.randbytes(chance.randrange(1, 40)))
            if chance.random() < 0.5:
                file.truncate()


def hide_command(chance):
    command = INSTALLED / "bin/gpuguard"
    command.rename(INSTALLED / "hidden")
    time.sleep(1)
    (INSTALLED / "hidden").rename(command)


def replace_plugin(chance):
    os.rename(shutil.copy(BUILD / "lib/gpuguard/gpuguard.so", INSTALLED / "new.so"), INSTALLED / "lib/gpuguard/gpuguard.so")


FAULTS = (kill_slurmstepd, restart_slurmd, restart_slurmctld, fill_state_folder, delete_state_folder, corrupt_caches,
          hide_command, replace_plugin)
