"""A machine that has never seen the checkout: a minimal root of this Debian release."""
import os
import re
import shutil
from pathlib import Path

import pytest

from product import BUILD, SOURCE, assert_demo_worked, must, run

DEBIAN = re.search(r"(?ms)^VERSION_CODENAME=(\w+).*^ID=debian$", Path("/etc/os-release").read_text())
pytestmark = pytest.mark.skipif(not DEBIAN or run("unshare --mount --pid --fork true").returncode != 0 or os.geteuid() != 0,
                                reason="needs Debian, root and namespaces")


@pytest.fixture(scope="module")
def minimal(tmp_path_factory):
    root = tmp_path_factory.mktemp("minimal") / "root"
    must(f"{SOURCE}/tests/in-root {DEBIAN[1]} {root} -- true", timeout=900)
    yield root
    shutil.rmtree(root)


@pytest.fixture
def inside(minimal, tmp_path):
    """A function that runs a shell script in a fresh root, which has only `tmp_path/given`, as /given."""
    must(f"cp -a {minimal} {tmp_path}/root && mkdir {tmp_path}/given")
    enter = f"{SOURCE}/tests/in-root {DEBIAN[1]} {tmp_path}/root {tmp_path}/given=/given"
    yield lambda script: must(enter + ' -- bash -ec "$TEXT"', timeout=1200, TEXT=script)
    shutil.rmtree(tmp_path / "root")


def test_the_deb_runs_the_demo(inside, tmp_path):
    must(f"cd {tmp_path}/given && cpack -G DEB --config {BUILD}/CPackConfig.cmake && "
         f"cp -r {BUILD}/doubles {SOURCE}/contrib/sandbox* {SOURCE}/contrib/demo . && ln -s /usr/bin /usr/lib .")
    inside("apt-get update || true; DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends "
           "/given/*.deb slurmctld slurmd slurm-client munge iproute2 procps")
    assert inside("grep -rl gpuguard /etc || true") == ""
    # The demo adds a setting to the plugin's line, so it needs that line in place of the include.
    assert_demo_worked(inside("""/given/sandbox --build /given -- sh -ec '
        echo include /usr/share/gpuguard/gpuguard.conf >$SANDBOX_DIR/plugstack.conf
        /given/sandbox restart; gpuguard doctor; srun printenv JUPYTER_PORT
        grep ^optional /usr/share/gpuguard/gpuguard.conf >$SANDBOX_DIR/plugstack.conf
        /given/demo --inside'"""))
    assert inside("dpkg --remove gpuguard >/dev/null; find /usr /etc -name '*gpuguard*'") == ""


def test_a_clone_needs_only_the_readmes_commands(inside, tmp_path):
    if run(f"git -C {SOURCE} rev-parse HEAD").returncode:
        pytest.skip("the source is not a git checkout")
    must(f"git clone -q {SOURCE} {tmp_path}/given/gpuguard")
    assert_demo_worked(inside("cp -r /given/gpuguard ~; cd ~/gpuguard; contrib/demo"))
    readme = (tmp_path / "given/gpuguard/README.md").read_text()
    install = re.search(r"(?m)^    cmake -B .*\n(    .*\n)+", readme)[0].replace("sudo ", "")
    inside(f"cd ~/gpuguard\n{install}")
    plugin = re.fullmatch(r"optional (\S+)", inside("grep -h ^optional /etc/slurm/plugstack.conf"))[1]
    assert_demo_worked(inside(f"""mkdir /kit; ln -s ~/gpuguard/build-demo/doubles /kit; cd ~/gpuguard
        contrib/sandbox --build /kit --plugin {plugin} -- $PWD/contrib/demo --inside"""))
