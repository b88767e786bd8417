"""Real Jupyter, Visdom and ssh, on the ports that gpuguard hands out."""
import json
import os
import shlex
import shutil
import urllib.request
from pathlib import Path

import pytest

from cluster import DIR, must, needs_root, run, settings, start, submit, wait_for

VISDOM_PYTHON = os.environ.get("GPUGUARD_VISDOM_PYTHON", "python3")
# The usual entry point downloads the page's scripts first.
VISDOM_OFFLINE = f"{VISDOM_PYTHON} -c 'from visdom.server.run_server import main; main()'"
needs_visdom = pytest.mark.skipif(
    run(f"{VISDOM_PYTHON} -c 'import visdom'").status != 0,
    reason="Visdom is not installed; GPUGUARD_VISDOM_PYTHON names a Python that has it")


def fetch(url):
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=5) as reply:
            return reply.read().decode()
    except OSError:
        return None


def start_jupyter(name):
    Path(name).mkdir()
    Path(name, f"{name}.txt").touch()
    job = submit(f"-D {name} --wrap 'jupyter-server --allow-root --ServerApp.token=secret'", HOME=os.getcwd())
    wait_for(lambda: run(f"gpuguard ports {job}").status == 0)
    return json.loads(must(f"gpuguard ports --json {job}"))


def files_at(url):
    listing = wait_for(lambda: fetch(f"{url}api/contents?token=secret"), 120)
    return [entry["name"] for entry in json.loads(listing)["content"] if entry["name"].endswith(".txt")]


def test_two_jupyter_servers_with_no_port_flag():
    first, second = start_jupyter("first"), start_jupyter("second")
    assert files_at(first["services"]["jupyter"]["url"]) == ["first.txt"]
    assert files_at(second["services"]["jupyter"]["url"]) == ["second.txt"]


def test_jupyters_retries_stay_inside_the_range():
    Path("crowd.py").write_text(
        "import os, socket, subprocess\nfirst = int(os.environ['JUPYTER_PORT'])\n"
        "held = [socket.create_server(('127.0.0.1', first + n)) for n in range(5)]\n"
        "subprocess.run(['jupyter-server', '--allow-root', '--ip=127.0.0.1'], timeout=60)\n")
    result = run("srun python3 crowd.py", HOME=os.getcwd())
    assert result.status == 0 and "no available port" in result.err


@needs_visdom
def test_two_visdom_servers_and_their_clients():
    Path("job.py").write_text(f"""
import json, os, shlex, subprocess, time, urllib.request, visdom
recipe = json.loads(subprocess.check_output(["gpuguard", "ports", "--json"]))["services"]["visdom"]
name = os.environ["SLURM_JOB_ID"]
start = recipe["start"].replace("python -m visdom.server", {VISDOM_OFFLINE!r}) + " -env_path envs" + name
server = subprocess.Popen(shlex.split(start))
while subprocess.call(["bash", "-c", "echo >/dev/tcp/127.0.0.1/%d" % recipe["port"]], stderr=subprocess.DEVNULL):
    time.sleep(0.2)
client = eval(recipe["client"])
client.text("hello", win="job" + name)
open("wrote." + name, "w").close()
while len([file for file in os.listdir() if file.startswith("wrote.")]) < 2:
    time.sleep(0.2)
open("tmp." + name, "w").write(" ".join(json.loads(client.get_window_data())))
os.rename("tmp." + name, "saw." + name)
server.wait()
""")
    jobs = [submit(f"--wrap '{VISDOM_PYTHON} job.py'", HOME=os.getcwd()) for _ in range(2)]
    for job in jobs:
        wait_for(lambda: Path(f"saw.{job}").exists() or "Traceback" in run(f"cat slurm-{job}.out").out, 120)
        assert Path(f"saw.{job}").exists(), run(f"cat slurm-{job}.out")
        assert Path(f"saw.{job}").read_text() == f"job{job}"


@needs_root
def test_the_printed_tunnel_reaches_jupyter():
    home = os.getcwd()
    must("ssh-keygen -qt ed25519 -N '' -f host && ssh-keygen -qt ed25519 -N '' -f user && mkdir -p /run/sshd")
    Path("sshd_config").write_text(
        f"ListenAddress 127.0.0.1:2222\nHostKey {home}/host\nAuthorizedKeysFile {home}/user.pub\n"
        f"StrictModes no\nPidFile none\nUsePAM yes\nPasswordAuthentication no\n")
    # Every host is the private sshd. The laptop's end of the tunnel moves to 127.0.0.2, because
    # here the laptop and the node are one machine.
    Path("ssh_config").write_text(
        f"HostName 127.0.0.1\nPort 2222\nIdentityFile {home}/user\nStrictHostKeyChecking no\n"
        "UserKnownHostsFile /dev/null\nBatchMode yes\nExitOnForwardFailure yes\n")
    settings("login_host=login")
    report = start_jupyter("far")
    port = report["services"]["jupyter"]["port"]
    assert files_at(report["services"]["jupyter"]["url"]) == ["far.txt"]
    server = start(f"exec {shutil.which('sshd')} -D -E {DIR}/log/sshd.log -f sshd_config")
    wait_for(lambda: must("ss -Hltn sport = :2222"))
    words = shlex.split(report["tunnel"].replace("-L ", "-L 127.0.0.2:"))
    tunnel = start("exec " + shlex.join(["ssh", "-F", f"{home}/ssh_config"] + words[1:]))
    try:
        assert files_at(f"http://127.0.0.2:{port}/") == ["far.txt"]
    finally:
        tunnel.kill()
        server.kill()
