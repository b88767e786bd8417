"""The jobs of the soak. A job's name is its kind, so the accounting tells what became of each."""
from pathlib import Path

from cluster import must, script

GPU = "-p gpu --gres=gpu:1"
# A short task gives its GPU no work, and may wait long for a controller that restarts.
QUIET = "--gpu-idle=1h"
IDLE_LIMIT = 6
LONG = IDLE_LIMIT + 4

SHORT_KINDS = {
    "cpu": "sbatch --wrap './task; srun ./task'",
    "gpu": f"sbatch {GPU} {QUIET} --gpu-check=requeue --wrap 'srun ./task'",
    "two-nodes": f"sbatch {GPU} {QUIET} -N2 --wrap 'srun ./task'",
    "array": "sbatch --array=1-3 task",
    "srun": f"srun {GPU} {QUIET} --gpu-check=watch ./task",
    "salloc": "salloc sh -c 'srun ./task; sleep 0.2; srun ./task'",
    "hung-driver": f"env STANDIN_FAULT=hang sbatch {GPU} {QUIET} --no-requeue --gpu-check task",
    "victim": "sbatch --no-requeue victim",
    "forgot": "sbatch -p gpu task",
}
LONG_KINDS = {
    "steady": f"sbatch {GPU} --gpu-check steady",
    "bursty": f"sbatch {GPU} bursty",
    "one-of-two": "sbatch -p gpu --gres=gpu:2 steady",
    "second-node": f"sbatch {GPU} -N2 second-node",
    "exempt": f"sbatch {GPU} -A ops --wrap 'sleep {LONG}'",
    "idle": f"sbatch {GPU} --wrap 'sleep {2 * LONG}'",
    "measured-victim": f"sbatch {GPU} {QUIET} --no-requeue victim 2",
    "sick-on-gpu1": f"env STANDIN_ON=gpu1 STANDIN_ERROR=999 sbatch {GPU} {QUIET} --gpu-check=requeue task",
}
KINDS = {**SHORT_KINDS, **LONG_KINDS}
VICTIMS = {"victim", "measured-victim"}


def choose_kinds(chance, count):
    """One job in five is long. Each long kind comes equally often, so a short run has them all."""
    long = list(LONG_KINDS) * (count // 5 // len(LONG_KINDS))
    return chance.sample(long + chance.choices(list(SHORT_KINDS), k=count - len(long)), count)


def write_scripts():
    script("began=$EPOCHREALTIME; sleep 0.$((RANDOM % 6))",
           "stepd=$PPID; [[ $(</proc/$stepd/comm) == slurmstepd ]] || stepd=$(ps -o ppid= -p $stepd)",
           "age=$(ps -o etimes= -p $stepd)",
           "run=$SLURM_JOB_ID.${SLURM_RESTART_COUNT:-0}",
           "echo $SLURMD_NODENAME $run ${GPUGUARD_PORTS:-none} ${age:-60} $began $EPOCHREALTIME >>tasks", name="task")
    script("sleep ${1:-0}; touch victim.$SLURM_JOB_ID.$$; exec sleep 600", name="victim")
    script(f"exec standin-work ${{CUDA_VISIBLE_DEVICES%%,*}} 90 {LONG}", name="steady")
    # Bursts stop while the job is suspended, which the load of standin-work does not.
    script("touch pausable.$SLURM_JOB_ID",
           f"for n in $(seq {5 * LONG}); do touch work/$SLURMD_NODENAME.$CUDA_VISIBLE_DEVICES.burst; sleep 0.2; done",
           name="bursty")
    # The first node works until the second has taken over.
    script("standin-work $CUDA_VISIBLE_DEVICES 90 relieved.$SLURM_JOB_ID &",
           "srun -N1 -r1 bash -c './steady & sleep 1; touch relieved.$SLURM_JOB_ID; wait'", name="second-node")
    must("chmod 755 task steady; mkdir -m 777 work; umask 0; touch tasks work/gpu{1,2}.{0..3}.burst")


def outputs():
    return {path.suffix[1:]: path.read_text(errors="replace") for path in Path().glob("out.*")}
