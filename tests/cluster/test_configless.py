"""A site whose nodes and clients fetch their configuration from the controller."""
# sandbox: --configless
from cluster import must, run, settings
from basics import *  # noqa: F401, F403


def test_new_settings_apply_once_the_controller_hands_them_out(publish):
    def first_port():
        return int(must("srun printenv GPUGUARD_PORT_FIRST"))

    words = "submit=warn ports=21000-21009"
    settings(words)
    result = run("srun -p gpu echo ran")
    assert (result.status, result.out, result.codes) == (1, "", ["no-gpu-request"]), result
    assert first_port() != 21000
    publish(words)
    result = run("srun -p gpu echo ran")
    assert (result.status, result.out, result.codes) == (0, "ran\n", ["no-gpu-request"]), result
    assert first_port() == 21000


def test_doctor_reads_the_fetched_line(publish):
    publish("no_such_setting=1")
    for command in ("gpuguard doctor", "srun gpuguard doctor"):
        result = run(command)
        assert "invalid-setting" in result.codes and "no_such_setting" in result.out, result


def test_a_new_gpu_partition_is_guarded(reconfigure):
    reconfigure("PartitionName=new Nodes=gpu2")
    result = run("srun -p new true")
    assert (result.status, result.codes) == (1, ["no-gpu-request"]), result
