"""Judges the port ranges that the soak's tasks wrote down."""
import itertools
from collections import defaultdict
from pathlib import Path

from soak_faults import delete_state_folder


def tasks_run():
    """Node, job, range, the step's start, and the start and end of every task with a range; and how many had none."""
    rows = [line.split() for line in Path("tasks").read_text().splitlines()]
    return [(node, job, ports, float(began) - int(age) - 1, float(began), float(ended))
            for node, job, ports, age, began, ended in rows if ports != "none"], sum(row[2] == "none" for row in rows)


def forgotten_between(history, began, ended):
    """Only the state folder remembers a lease, and these tasks bind no port."""
    return any(name == delete_state_folder.__name__ and began < finished and started < ended
               for name, started, finished in history)


def overlaps(tasks, history):
    by_range = defaultdict(list)
    for node, job, ports, leased, began, ended in tasks:
        by_range[node, ports].append((began, ended, job, leased))
    return [(key, one, other) for key, uses in by_range.items() for one, other in itertools.combinations(sorted(uses), 2)
            if one[2] != other[2] and other[0] < one[1] and not forgotten_between(history, min(one[3], other[3]), other[0])]


def moved_ranges(tasks, history):
    by_job = defaultdict(list)
    for node, job, ports, leased, began, _ in tasks:
        by_job[node, job].append((began, leased, ports))
    return [key for key, uses in by_job.items() for one, other in itertools.combinations(sorted(uses), 2)
            if one[2] != other[2] and not forgotten_between(history, one[1], other[0])]
