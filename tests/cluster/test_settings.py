"""Values by partition, the settings file, and lines that Slurm does not read as they were meant."""
import json
import os
import re
from pathlib import Path

import pytest

from cluster import DIR, NOBODY, PLUGIN, batch, must, needs_root, rpc_count, run, settings, submit

REFUSED = (1, ["no-gpu-request"])
WARNED = (0, ["no-gpu-request"])
PASSED = (0, [])
INVALID = (0, ["invalid-setting"])
FILE = DIR / "gpuguard.conf"


def attempt(flags, prefix=""):
    result = run(f"{prefix}sbatch -H {flags} --wrap true")
    return result.status, result.codes


def write_file(content, words=""):
    FILE.unlink(missing_ok=True)
    FILE.write_bytes(content if isinstance(content, bytes) else content.encode())
    FILE.chmod(0o644)
    settings(f"config={FILE} {words}")


@pytest.fixture(autouse=True)
def no_file_left():
    yield
    FILE.unlink(missing_ok=True)


@pytest.fixture
def mig():
    must("scontrol create PartitionName=mig Nodes=gpu2")
    yield
    must("scancel -p mig; while ! scontrol delete PartitionName=mig; do sleep 0.1; done")


def test_a_site_enforces_in_one_partition_and_warns_in_another(mig, syslog):
    settings("submit=mig*:warn,enforce max_cpus_per_gpu=4 zero=gpu:allow require_type=mig:yes")
    for flags, expected in [
            ("-p gpu", REFUSED), ("-p mig", WARNED), ("-p cpu,mig", WARNED), ("-p mig,gpu", REFUSED),
            ("-p gpu,mig", REFUSED), ("-p gpu --gres=none", PASSED), ("-p gpu,mig --gres=none", WARNED),
            ("-p gpu -G1", PASSED), ("-p gpu,mig -G1", (0, ["gpu-type-required"])),
            ("-p gpu -Gv100:1 -c8", (1, ["too-many-cpus-per-gpu"])),
            ("-p gpu,mig -Gv100:1 -c8", (0, ["too-many-cpus-per-gpu"]))]:
        assert attempt(flags) == expected, flags
        syslog()
    settings("submit=mig:log,gpu:off")
    assert [attempt("-p gpu"), attempt("-p gpu,mig")] == [PASSED] * 2
    assert [re.search(r"event=(\S+).* mode=(\w+)", line).groups() for line in syslog()] == [("would-refuse", "log")]


def test_the_controller_rule_takes_the_strictest_mode_too(reconfigure):
    site = "PartitionName=mig Nodes=gpu2"
    must("scontrol create " + site)
    settings("submit=mig:warn")
    rule = must("gpuguard controller-rule")
    settings("submit=off")
    reconfigure(site + "\nJobSubmitPlugins=lua", job_submit_lua=rule)
    assert [attempt(f"-p {names}") for names in ("cpu,mig", "mig,gpu", "gpu,mig")] == [WARNED, REFUSED, REFUSED]
    job = submit("-H -p mig --wrap true")
    assert run(f"scontrol update job={job} partition=gpu").status == 1
    assert f"event=refused code=no-gpu-request mode=enforce uid={os.getuid()} route=update" in (
        DIR / "log/slurmctld.log").read_text()
    must(f"scontrol update job={job} timelimit=5")


def test_a_node_follows_the_partition_that_the_job_runs_in(mig):
    write_file("probe = mig:always\n")
    assert "cuda:0" not in run("srun -p gpu -G1 true").err
    assert "cuda:0" in run("srun -p mig -G1 true").err
    # Only mig can start these two.
    must("scontrol update PartitionName=gpu State=DOWN")
    try:
        assert "cuda:0" in run("srun -p gpu,mig -G1 true").err
        assert "cuda:0" in batch("-p gpu,mig -G1 --export=LD_LIBRARY_PATH --wrap true").out
    finally:
        must("scontrol update PartitionName=gpu State=UP")


def test_the_file_reaches_clients_nodes_and_doctor():
    write_file("\ufeff# Ours\r\nSubmit = \u201cgpu\u201d: warn, enforce\r\nports = 21000-21999\r\nzero = allow\r\n"
               f"help_url = 'https://example.org/#gpu'\r\nexempt_qos = {', '.join(f'q{i}' for i in range(9000))}",
               "zero=refuse")
    result = run("srun -p gpu --gres=none printenv GPUGUARD_PORT_FIRST")
    assert (result.status, result.codes) == WARNED and "https://example.org/#gpu" in result.err
    assert 21000 <= int(result.out) <= 21999
    before = rpc_count()
    assert attempt("-p gpu -G1") == PASSED and rpc_count() == before
    report = json.loads(must("gpuguard doctor --json"))
    assert [report["sources"][name] for name in ("submit", "zero", "launch")] == [
        f"{FILE}:2", f"{DIR}/plugstack.conf:1", None]
    assert [item["settings"] for item in report["partitions"]] == [{"submit": "enforce"}, {"submit": "warn"}]
    text = must("gpuguard doctor")
    assert f"plugstack.conf:1, which wins over {FILE}:4" in text and "GPUs; submit=warn" in text and "q8999" in text


@pytest.mark.parametrize("content, spoil, expected", [
    ("\nzero = alow", "", "gpuguard.conf:2 (did you mean zero=allow"), ("zero=allow".encode("utf-16"), "", "UTF-16"),
    ("#" * 300_000, "", "larger than 256 KiB"), ("", "rm {}", "No such file"), ("", "chmod o+w {}", "users can write"),
    ("", "rm {0}; mkfifo {0}", "not a plain file"),
    pytest.param("", "chown 65534 {}", "neither to root nor", marks=needs_root),
    pytest.param("", "mv {0} {0}.real; ln -s {0}.real {0}; chown -h 65534 {0}", "neither to root nor",
                 marks=needs_root)], ids=range(8))
def test_a_wrong_file_enforces_nothing(content, spoil, expected):
    write_file(content)
    must(spoil.format(FILE))
    result = run("srun -p gpu --gpu-check echo ran")
    assert (result.status, result.out) == (0, "ran\n") and "invalid-setting" in result.codes and expected in result.err
    doctor = run("gpuguard doctor")
    assert doctor.status == 1 and "invalid-setting" in doctor.codes and expected in doctor.out
    assert run("gpuguard controller-rule").codes == ["invalid-setting"]


@needs_root
def test_root_and_users_agree_on_a_private_file():
    write_file("a secret")
    FILE.chmod(0o600)
    assert attempt("-p gpu", NOBODY) == attempt("-p gpu") == INVALID
    assert "secret" not in run("gpuguard doctor").out


@pytest.mark.parametrize("words, expected", [
    ("exempt_qos=" + "q," * 2100 + "q submit=warn", "first 4095 bytes"), (" " * 4100 + "submit=warn", "first 4095 bytes"),
    ("help_url=https://example.org/#gpu submit=warn", "follows the #"), ("exempt_users=a,\\\n  root", "backslash"),
    ("exempt_users=a,\n  root", "next line"), ('exempt_users="a","root"', "without quotes"),
    ("exempt_users=a,\u00a0root", "no-break space"), ("exempt_users=a,submit=warn", "another setting")], ids=range(8))
def test_a_line_that_is_not_read_as_meant_enforces_nothing(words, expected):
    settings(f"state_dir={DIR}/run/gpuguard {words}")
    result = run("srun -p gpu --gpu-check echo ran")
    assert (result.status, result.out, result.codes.count("invalid-setting")) == (0, "ran\n", 1), result
    doctor = run("gpuguard doctor")
    assert expected in result.err and expected in doctor.out and "invalid-setting" in doctor.codes


def test_a_lost_fragment_alone_is_only_flagged():
    settings(f"state_dir={DIR}/run/gpuguard help_url=https://example.org/#gpu")
    assert attempt("-p gpu") == REFUSED and "value-cut" in run("gpuguard doctor").codes


def test_a_stale_build_costs_only_the_option_and_doctor_says_so():
    # Slurm reads the release from the plugin's symbol, and doctor from its text.
    address = int(re.search(r"(\w+) . plugin_version", must(f"nm -D {PLUGIN}"))[1], 16)
    section = re.search(r"\.rodata +\w+ +(\w+) (\w+)", must(f"readelf -WS {PLUGIN}"))
    start, offset = (int(word, 16) for word in section.groups())
    binary = bytearray(re.sub(rb"(built-for=0x)\w{4}", rb"\g<1>1508", PLUGIN.read_bytes()))
    binary[address - start + offset + 2] = 21
    Path("gpuguard.so").write_bytes(binary)
    settings(plugin=Path("gpuguard.so").resolve())
    assert attempt("-p gpu")[0] == 0
    assert "unrecognized option '--gpu-check'" in run("sbatch -H -p gpu -G1 --gpu-check --wrap true").err
    doctor = run("gpuguard doctor")
    assert "wrong-release" in doctor.codes and "rejects every job that uses --gpu-check" in doctor.out
