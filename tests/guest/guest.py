"""The administrator's side of the guest. Only what goes through this module runs as root."""
import re
import shlex
from pathlib import Path

from cluster import PLUGIN, SOURCE, drain_queue, must, run, wait_for

LEASES = "/run/gpuguard/leases"
SLURM_CONF = """\
ClusterName=guest
SlurmctldHost=gpu1(127.0.0.1)
SlurmUser=slurm
StateSaveLocation=/var/lib/slurm/slurmctld
SlurmdSpoolDir=/var/lib/slurm/slurmd
SlurmctldPidFile=/run/slurmctld/slurmctld.pid
SlurmdPidFile=/run/slurm/slurmd.pid
SlurmdLogFile=/var/log/slurm/slurmd.log
SlurmdParameters=config_overrides
ProctrackType=proctrack/cgroup
TaskPlugin=task/cgroup
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0
MessageTimeout=60
MpiDefault=none
MailProg=/bin/true
ReturnToService=2
GresTypes=gpu
NodeName=gpu1 NodeAddr=127.0.0.1 CPUs=8 RealMemory=1000 Gres=gpu:a100:{gpus}
PartitionName=cpu Nodes=gpu1 MaxCPUsPerNode=4 Default=YES
PartitionName=gpu Nodes=gpu1
{site}
"""


def as_root(command):
    return f"sudo sh -ec {shlex.quote(command)}"


def write(name, text):
    result = run(as_root(f"cat >/etc/slurm/{name}"), stdin=text)
    assert result.status == 0, result


def plugstack(line):
    write("plugstack.conf", line + "\n")


def settings(words=""):
    plugstack(f"optional {PLUGIN} {words}")


def install():
    result = run(as_root(f"dpkg --install {SOURCE}/gpuguard_*.deb"), timeout=300)
    assert result.status == 0, result


def wait_for_node():
    wait_for(lambda: run("sinfo -h -p gpu -o %t").out == "idle\n")


class Site:
    """Slurm's configuration. The daemons are restarted only when a test wants another one."""

    def __init__(self):
        self.files = None

    def configure(self, site="", gpus=range(4), job_container=""):
        files = {"slurm.conf": SLURM_CONF.format(gpus=len(gpus), site=site),
                 "gres.conf": f"Name=gpu Type=a100 File=/dev/nvidia[{gpus[0]}-{gpus[-1]}]\n",
                 "cgroup.conf": "ConstrainDevices=yes\n", "job_container.conf": job_container}
        if files == self.files:
            return
        if self.files:
            drain_queue()
        self.files = None
        must(as_root("systemctl stop slurmd slurmctld; rm -rf /var/lib/slurm/*/* /var/log/slurm/* /dev/shm/gpuguard-*"))
        for name, text in files.items():
            write(name, text)
        started = run(as_root("systemctl start slurmctld slurmd"), timeout=300)
        assert started.status == 0, must(as_root("journalctl -n 40 -u slurmctld -u slurmd; cat /var/log/slurm/*"))
        wait_for_node()
        self.files = files


def journal():
    """All that gpuguard has logged so far."""
    return must(as_root("journalctl --sync; journalctl -q -o cat -t gpuguard")).splitlines()


def leases():
    """The first port of each job that the node's table lists."""
    rows = [line.split() for line in must(as_root(f"cat {LEASES}")).splitlines()[1:]]
    return {int(row[0]): int(row[1]) for row in rows if row[0] != "0"}


def wait_for_end(job):
    wait_for(lambda: not run(f"squeue -ahj {job}").out, 180)


def output_of(job):
    return Path(f"slurm-{job}.out").read_text()


def gpus_named(text):
    """The host numbers of the stand-in's GPUs whose UUIDs are in the text."""
    return [int(number) for number in re.findall(r"GPU-a(\d)a\1a\1a\1-", text)]


def assert_silent(result):
    assert (result.status, result.err, result.codes) == (0, "", []), result
