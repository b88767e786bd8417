"""Finds the real tools that tests/install-tools has installed."""
import os
from pathlib import Path

import pytest

PREFIX = os.environ.get("GPUGUARD_TOOLS")


def needs_tools(*packages):
    """A mark that skips a test unless these conda packages are installed."""
    missing = [name for name in packages if not (PREFIX and any(Path(PREFIX).glob(f"conda-meta/{name}-[0-9]*.json")))]
    return pytest.mark.skipif(
        bool(missing), reason=f"needs {', '.join(missing)}; GPUGUARD_TOOLS names a folder that tests/install-tools made")


def with_tools():
    """Variables that put the tools first on PATH, and keep the developer's own settings from them."""
    return {"PATH": f"{PREFIX}/bin:{os.environ['PATH']}", "HOME": os.getcwd()}
