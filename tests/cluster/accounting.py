"""Changes the accounting database of a sandbox that was started with --accounting."""
import os
import re

from cluster import drain_queue, must, wait_for

ENABLED = os.environ.get("SANDBOX_ACCOUNTING") == "yes"


def controller_knows(pattern):
    return re.search(pattern, must("scontrol --oneliner show assoc_mgr flags=assoc,qos"))


class Database:
    """`options` are sacctmgr's own words. Each method returns once the controller has the change."""

    def __init__(self):
        self.added = []

    def add_qos(self, name, options=""):
        self._add(f"qos {name}", options, rf"QOS={name}\(")

    def add_account(self, name, options=""):
        self._add(f"account {name}", options, rf"Account={name} ")

    def add_user(self, name, account="sandbox", options=""):
        """The user must exist on this machine, as Debian's `daemon` and `bin` do."""
        self._add(f"user {name} account={account}", options, rf"Account={account} UserName={name}\(")

    def restore(self):
        drain_queue()
        # The database refuses to remove what a job still uses, and it learns of a job's end a little late.
        wait_for(lambda: not re.search("PENDING|RUNNING|SUSPENDED", must("sacct -anX -o state")))
        for entity, pattern in reversed(self.added):
            must(f"sacctmgr -i delete {entity}")
            wait_for(lambda: not controller_knows(pattern))

    def _add(self, entity, options, pattern):
        must(f"sacctmgr -i add {entity} {options}")
        self.added.append((entity, pattern))
        wait_for(lambda: controller_knows(pattern))


def as_user(name):
    """The start of a command line that runs as another user. It needs root."""
    return f"setpriv --reuid={name} --regid=$(id -g {name}) --clear-groups "


def recorded(job, fields):
    """sacct's fields for a job, once the database has its end."""
    wait_for(lambda: re.match(r"\d", must(f"sacct -anXP -j {job} -o end")))
    return must(f"sacct -anXP -j {job} -o {fields}").split("|")
