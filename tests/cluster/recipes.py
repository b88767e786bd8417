"""Reads the recipes from the manual, so that the tests run what users copy."""
import re
import textwrap

from cluster import SOURCE

PAGE = (SOURCE / "docs" / "recipes.md").read_text()


def section(heading):
    return re.search(rf"(?ms)^#+ {re.escape(heading)}\n(.*?)(?=^#|\Z)", PAGE)[1]


def blocks(heading):
    return [textwrap.dedent(block) for block in re.findall(r"(?m)(?:^    .*\n)+", section(heading))]


def table(heading):
    """For each row's first cell, the code in its other cells."""
    rows = re.findall(r"(?m)^\| (.*?) \|(.*`.*)", section(heading))
    return {name: re.findall(r"`(.*?)`", cells) for name, cells in rows}
