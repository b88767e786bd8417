"""What the look at the step's own command adds to --gpu-check.

The launch is too noisy for a few milliseconds, so `read_quickly` times the same call alone.
GPUGUARD_TOOLS and GPUGUARD_BUILDS name the real builds.
"""
import os
from functools import partial
from pathlib import Path
from statistics import median

from cluster import BUILD, must
from timing import interleave, row

TIMER = BUILD / "tests/bench/read_quickly"


def cases():
    tools, builds = (Path(os.environ.get(name, "/nowhere")) for name in ("GPUGUARD_TOOLS", "GPUGUARD_BUILDS"))
    return [
        ("a binary without CUDA", Path("/bin/true"), 80),
        ("torchrun of a CPU PyTorch", tools / "bin/torchrun", 80),
        ("a CUDA PyTorch that fits", builds / "old-torch/bin/python", 70),
        ("a CUDA PyTorch without code for the GPU", builds / "old-torch/bin/python", 30),
    ]


def milliseconds(capability, *words):
    return float(must(" ".join(map(str, (TIMER, capability, *words)))))


def measure_program(rounds):
    for what, program, capability in cases():
        if not program.exists():
            print(f"SKIPPED: {what}, because {program} is missing")
            continue
        samples = interleave(rounds, floor=partial(milliseconds, capability),
                             ours=partial(milliseconds, capability, program))
        row(f"The look at {what} ({median(samples['ours']):.2f} ms); the floor starts an empty child", samples)
