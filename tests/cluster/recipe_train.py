"""The recipes' train.py. Each process reports its group, and stays in it until the file `release` exists."""
import json
import os
import time
from pathlib import Path

import torch
import torch.distributed as dist


def report(rank, local_rank, world_size):
    job = int(os.environ["SLURM_JOB_ID"])
    members = [job]
    if dist.is_initialized():
        gathered = [torch.tensor([0]) for _ in range(dist.get_world_size())]
        dist.all_gather(gathered, torch.tensor([job]))
        members = [int(member) for member in gathered]
    draft = Path(f"draft.{os.getpid()}")
    draft.write_text(json.dumps({
        "rank": rank, "local_rank": local_rank, "world_size": world_size, "members": members,
        "node": os.environ["SLURMD_NODENAME"], "rendezvous": os.environ["GPUGUARD_RENDEZVOUS_PORT"]}))
    draft.rename(f"report.{job}.{os.getpid()}")
    while not Path("release").exists():
        time.sleep(0.2)
    if dist.is_initialized():
        dist.barrier()


def with_torch():
    dist.init_process_group("gloo")
    report(dist.get_rank(), int(os.environ["LOCAL_RANK"]), dist.get_world_size())
    dist.destroy_process_group()


def with_accelerate():
    from accelerate import Accelerator
    accelerator = Accelerator(cpu=True)
    report(accelerator.process_index, accelerator.local_process_index, accelerator.num_processes)
    accelerator.end_training()


def with_lightning():
    import lightning

    class Model(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.layer = torch.nn.Linear(1, 1)

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), lr=0.1)

        def training_step(self, batch):
            return self.layer(batch).sum()

        def on_train_end(self):
            report(self.global_rank, self.local_rank, self.trainer.world_size)

    names = {"lightning": lightning}
    exec(os.environ["TRAINER_LINE"], names)
    names["trainer"].fit(Model(), torch.utils.data.DataLoader(torch.ones(4, 1)))


if __name__ == "__main__":
    {"torch": with_torch, "accelerate": with_accelerate, "lightning": with_lightning}[os.environ["TRAIN_WITH"]]()
