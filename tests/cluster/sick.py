"""Makes nodes sick, through the file that the stand-in driver reads."""
import contextlib
from pathlib import Path

from cluster import DIR, NODES, daemons, must, run

# The tests' own process has a /run too, so it stands for one more host.
FILES = {"here": Path("/run/standin"), **{node: DIR / "run" / node / "standin" for node in NODES}}


def make(host, **settings):
    draft = FILES[host].with_suffix(".new")
    draft.write_text("".join(f"STANDIN_{name.upper()}={value}\n" for name, value in settings.items()))
    draft.rename(FILES[host])


@contextlib.contextmanager
def cured_afterwards():
    try:
        yield
    finally:
        for file in FILES.values():
            file.unlink(missing_ok=True)


def put_back(node):
    """Slurm uses a resumed node only when it has heard from it, which a restart makes quick."""
    run(f"scontrol update node={node} state=resume")
    if must(f"sinfo -h -p gpu -n {node} -o %t").endswith("*"):
        daemons(f"restart {node}")
