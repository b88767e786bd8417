"""What gpuguard report costs, beside the programs that only fetch the same lines or jobs."""
import json
import random
import time
from functools import partial
from statistics import median

from cluster import DIR, must, run, submit, wait_for
from timing import interleave, ratio, timed

USERS, NODES, DAYS = 2000, 500, 28
FIELDS = "JobID,UID,GID,Submit,Eligible,ElapsedRaw,ReqTRES,AllocTRES,User,Account,QOS,Reservation,Partition,SubmitLine"


def write_log(name, count):
    chance, now = random.Random(1), time.time()
    with open(name, "w") as log:
        for job in range(count):
            stamp = time.strftime("%b %e %T", time.localtime(now - DAYS * 86400 * (1 - job / count)))
            user, node = f"user{chance.randrange(USERS)}", f"gpu{chance.randrange(NODES)}"
            if job % 20 == 0:
                words = f"refused code=no-gpu-request mode=enforce user={user} partition=gpu uid=1000 outcome=refused"
            elif job % 20 == 1:
                words = f'gpu-check code=gpu-lost fault=node node={node} job={job} user={user} seen="a b" outcome=requeued'
            else:
                words = (f"gpu-usage mode=warn node={node} job={job} user={user} partition=gpu account=lab gpus=4 "
                         "held_seconds=7200 idle_seconds=3600 unmeasured_seconds=0 cause=one-process uid=1000 outcome=passed")
            log.write(f"{stamp} {node} gpuguard[{job % 32768}]: event={words}\n")


def peak(command):
    """The output, and the most MiB that the command or any of its children held."""
    result = run(f"/usr/bin/time -f %M {command}", timeout=1800)
    assert result.status == 0, result
    return result.out, int(result.err) / 1024


def row(what, samples):
    print(f"| {what} | {median(samples['floor']):.0f} ms | {ratio(samples['ours'], samples['floor'])} | |")


def measure_report(rounds, lines=1000000):
    """The floor is awk, adding up one field of each line by another."""
    memory = {}
    for count in (lines // 10, 3 * lines, lines):
        write_log("log", count)
        output, memory[count] = peak("gpuguard report --json log")
        assert json.loads(output)["lines"] == count
    row(f"`gpuguard report` on {lines:,} lines, to awk", interleave(
        rounds // 100 + 2, ours=partial(timed, ["gpuguard", "report", "log"]),
        floor=partial(timed, ["awk", "{ sum[$10] += substr($14, 14) } END { for (key in sum) print sum[key] }", "log"])))
    for count in sorted(memory):
        print(f"| Peak memory of `gpuguard report` on {count:,} lines | {memory[count]:.0f} MiB |")
    must("rm log")


def sql(statement):
    result = run(f"mariadb --no-defaults --socket={DIR}/accounting/socket --user=root -N slurm_acct_db", statement, 1800)
    assert result.status == 0, result
    return result.out


def copy_job(job, count, first_id):
    """Fills the database with copies of a real job's record, as of many users over four weeks."""
    start = f"{int(time.time()) - 3600} - seq * {DAYS * 86400} div {count}"
    changes = {"job_db_inx": f"{first_id} + seq", "id_job": f"{first_id} + seq", "id_user": f"20000 + seq % {USERS}",
               "id_assoc": "0", "time_submit": start, "time_eligible": start, "time_start": start,
               "time_end": f"{start} + 600"}
    columns = [line.split()[0] for line in sql("show columns from sandbox_job_table").splitlines()]
    values = ", ".join(changes.get(column, f"`{column}`") for column in columns)
    sql(f"create temporary table model as select * from sandbox_job_table where id_job = {job};" + "".join(
        f"insert into sandbox_job_table select {values} from model, seq_{first}_to_{min(first + 9999, count)};"
        for first in range(1, count + 1, 10000)))


def measure_report_history(rounds, jobs=1000000):
    """Needs the sandbox with accounting. The floor is one sacct that prints the same fields."""
    models = [submit(f"{flags} --wrap true")
              for flags in ("-p gpu -G1", "-p gpu --exclusive")]
    for number, model in enumerate(models):
        wait_for(partial(sql, f"select 1 from sandbox_job_table where id_job = {model} and time_end and time_eligible"))
        copy_job(model, jobs // 2, (number + 1) * 10000000)
    with open("draft.conf", "w") as draft:
        draft.write("optional gpuguard.so exclusive=refuse exempt_accounts=staff\n")
    ours = "gpuguard report --json --plugstack draft.conf /dev/null"
    floor = f"sacct -aXDPn --noconvert -S now-30days -E now -o {FIELDS}"
    output, memory = peak(ours)
    assert json.loads(output)["would_refuse_jobs"] == jobs // 2 + 1
    row(f"`gpuguard report` on {jobs:,} past jobs, to sacct alone", interleave(
        rounds // 600 + 1, ours=partial(timed, ours.split()), floor=partial(timed, floor.split())))
    print(f"| Peak memory of that report and its sacct | {memory:.0f} MiB |")
    sql("delete from sandbox_job_table where id_job >= 10000000")
