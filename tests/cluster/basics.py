"""A refusal, a check and ports in short, as tests that the file of each kind of site imports."""
import pytest

from cluster import batch, hold, leases, must, run, wait_for


@pytest.mark.parametrize("client", ["sbatch -p gpu --wrap true", "srun -p gpu true", "salloc -p gpu true"])
def test_a_job_that_forgot_its_gpu_is_refused(client):
    jobs = must("squeue -t all -ho %A")
    result = run(client)
    assert (result.status, result.codes) == (1, ["no-gpu-request"]), result
    assert set(must("squeue -t all -ho %A").split()) <= set(jobs.split())


def test_healthy_jobs_see_nothing():
    for result in (run("srun echo ran"), run("srun -p gpu -G1 echo ran"), batch("-p gpu -G1 --wrap 'srun echo ran'")):
        assert (result.status, result.out, result.err) == (0, "ran\n", ""), result


def test_the_gpu_check_passes_and_stops():
    checked = "srun -p gpu --gres=gpu:a100:2 --gpu-check echo ran"
    result = run(checked)
    assert (result.status, result.out, result.codes) == (0, "ran\n", []) and "cuda:1" in result.err, result
    result = run(checked, STANDIN_ERROR="802")
    assert (result.status, result.out, result.codes) == (1, "", ["fabric-not-ready"]), result
    result = batch("--gpu-check --wrap 'echo ran'")
    assert (result.status, result.codes) == (1, ["no-gpu-allocated"]) and "ran\n" not in result.out, result


def test_jobs_get_their_own_ports_and_give_them_back():
    ports = {job: int(variables["JUPYTER_PORT"]) for job, variables in (hold(), hold())}
    first, second = ports
    assert ports[first] != ports[second] and ports.items() <= leases("cpu1").items()
    assert must(f"srun --jobid={first} --overlap printenv JUPYTER_PORT") == str(ports[first])
    must(f"scancel {first}")
    wait_for(lambda: first not in leases("cpu1"))
    assert leases("cpu1")[second] == ports[second]
