std = "min"
read_globals = { "slurm" }
globals = { "slurm_job_submit", "slurm_job_modify" }
