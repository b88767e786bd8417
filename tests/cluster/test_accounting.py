"""A site with slurmdbd, which enforces associations, limits and QOS."""
# sandbox: --accounting
import getpass

from accounting import as_user, recorded
from cluster import needs_root, run, settings, submit
from basics import *  # noqa: F401, F403


def test_a_stopped_job_is_recorded_as_failed(accounts):
    accounts.add_account("physics")
    accounts.add_user(getpass.getuser(), "physics")
    job = submit("-A physics -p gpu -G1 --gpu-check --wrap true", STANDIN_ERROR="802")
    account, state, resources = recorded(job, "account,state,alloctres")
    assert (account, state) == ("physics", "FAILED") and "gres/gpu=1" in resources.split(",")
    assert run(f"cat slurm-{job}.out").codes == ["fabric-not-ready"]


def test_gpuguard_explains_what_a_qos_minimum_only_refuses(accounts, reconfigure):
    accounts.add_qos("needs_gpu", "MinTRESPerJob=gres/gpu=1 Flags=DenyOnLimit")
    reconfigure(replace=[("PartitionName=gpu ", "PartitionName=gpu QOS=needs_gpu ")])
    result = run("sbatch -p gpu --wrap true")
    assert (result.status, result.codes) == (1, ["no-gpu-request"]) and "QOSMinGRES" not in result.err, result
    assert run("srun -p gpu -G1 echo ran").out == "ran\n"
    settings("submit=off")
    result = run("sbatch -p gpu --wrap true")
    assert (result.status, result.codes) == (1, []) and "QOSMinGRES" in result.err, result


@needs_root
def test_a_user_without_an_account_gets_slurms_own_answer(accounts):
    job = as_user("daemon") + "srun -p gpu -G1 echo ran"
    result = run(job)
    assert (result.status, result.codes) == (1, []) and "Invalid account" in result.err, result
    accounts.add_user("daemon")
    result = run(job)
    assert (result.status, result.out, result.err) == (0, "ran\n", ""), result
