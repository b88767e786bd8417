"""Hands out settings in a sandbox that was started with --configless."""
import os

from cluster import DIR, NODES, must, run, settings, wait_for

ENABLED = os.environ.get("SANDBOX_CONFIGLESS") == "yes"


def copy_on(node):
    """The plugstack.conf that the node has fetched."""
    return DIR / f"spool-{node}/conf-cache/plugstack.conf"


def publish(*arguments, **keywords):
    settings(*arguments, **keywords)
    must("scontrol reconfigure")
    for node in NODES:
        wait_for(lambda: run(f"cmp {DIR}/plugstack.conf {copy_on(node)}").status == 0)
