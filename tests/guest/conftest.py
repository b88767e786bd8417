from pathlib import Path

import pytest

import cluster
import guest


@pytest.fixture(scope="session")
def site():
    return guest.Site()


@pytest.fixture
def configure(site):
    """A function that brings up Slurm, with gpuguard installed under its default settings."""
    if not cluster.PLUGIN.exists():
        guest.install()
    guest.settings()
    return site.configure


@pytest.fixture
def usual_site(configure):
    configure()


@pytest.fixture(autouse=True)
def clean_cluster(site, tmp_path_factory, monkeypatch):
    # Under job_container/tmpfs a job has a /tmp of its own, so the tests work in the home folder.
    folder = Path.home() / tmp_path_factory.mktemp("work").name
    folder.mkdir()
    monkeypatch.chdir(folder)
    yield
    if site.files:
        cluster.drain_queue()
        assert cluster.must("sinfo -h -p gpu -o %t") == "idle", cluster.must("sinfo -R")
