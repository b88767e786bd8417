"""Every Jupyter command that starts without gpuguard starts with it."""
import json
import os
import sys
from pathlib import Path

import pytest

from cluster import batch, must, needs_isolation, run, script, settings, submit, variables_of, wait_for
from installed import PREFIX, needs_tools

pytestmark = needs_isolation
FIRST = 25000
CLASSROOM = range(8888, 8893)


def started(command, taken=()):
    """Where the server listens: its port, or its socket's name. The job takes the other ports first."""
    settings(f"ports={FIRST}-{FIRST + 9}")
    Path("crowd.py").write_text(
        f"import socket, subprocess, sys\nheld = [socket.create_server(('127.0.0.1', port)) for port in {list(taken)}]\n"
        "subprocess.run(sys.argv[1:])\n")
    job = submit(script(f"{sys.executable} crowd.py {command} --allow-root"), HOME=os.getcwd())

    def jupyter():
        result = run(f"gpuguard ports --json {job}")
        assert result.status == 0, Path(f"slurm-{job}.out").read_text()
        return [server for server in json.loads(result.out)["listening"] if server["name"] == "Jupyter"]

    wait_for(lambda: "is running at" in run(f"cat slurm-{job}.out").out or not must(f"squeue -hj {job}"), 300)
    (server,) = wait_for(jupyter)
    return server["port"] or Path(server["socket"]).name


def configure(name, text):
    Path(".jupyter").mkdir()
    Path(".jupyter", name).write_text(text)


def test_a_class_of_six_with_the_same_flag():
    assert abs(started("jupyter-server --port=8888", CLASSROOM) - 8888) <= 102


@pytest.mark.parametrize("name, text", [
    ("jupyter_server_config.py", "c.ServerApp.port = 8888"), ("jupyter_config.json", '{"ServerApp": {"port": 8888}}')])
def test_a_class_of_six_with_the_same_file(name, text):
    configure(name, text)
    assert abs(started("jupyter-server", CLASSROOM) - 8888) <= 102


def test_a_socket_from_a_flag():
    assert started("jupyter-server --sock=$PWD/flag.sock") == "flag.sock"


@needs_tools("jupyterlab")
def test_a_socket_from_jupyterlabs_own_file():
    configure("jupyter_lab_config.py", f"c.ServerApp.sock = '{os.getcwd()}/file.sock'")
    assert started(f"{PREFIX}/bin/jupyter-lab --no-browser") == "file.sock"


@pytest.mark.parametrize("taken, port", [(4, FIRST + 4), (5, FIRST + 7), (9, 8888)])
def test_a_server_with_no_port_stays_in_the_range_while_that_has_room(taken, port):
    assert started("jupyter-server", range(FIRST, FIRST + taken)) == port


def test_the_users_own_folders_stay_and_a_nested_job_adds_no_second_one():
    batch("--wrap 'sbatch -W -o inner --wrap env'", JUPYTER_CONFIG_PATH="/mine")
    mine, ours = variables_of(Path("inner").read_text())["JUPYTER_CONFIG_PATH"].split(":")
    assert mine == "/mine" and Path(ours, "jupyter_config.py").exists()
    assert "JUPYTER_CONFIG_PATH" not in must("srun env", JUPYTER_PORT="9999")
