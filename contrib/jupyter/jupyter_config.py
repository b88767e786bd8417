"""Takes gpuguard's port away from a Jupyter server that has a port or a socket of its own.

Jupyter loads this file through JUPYTER_CONFIG_PATH, and it sets no configuration. With gpuguard's
JUPYTER_PORT a server refuses to use a socket, and with its JUPYTER_PORT_RETRIES a server gives up
on a port of the user's choice after five tries.
"""
import importlib
import os
import socket
from typing import Any, Dict


def gpuguards_defaults() -> Dict[str, str]:
    """The variables that gpuguard set, and that nobody has changed since."""
    pairs = (entry.partition("=") for entry in os.environ.get("GPUGUARD_INTERNAL_SET", "").split(","))
    return {name: value for name, _, value in pairs if os.environ.get(name) == value}


def withdraw(_change: Any = None) -> None:
    for name in {"JUPYTER_PORT", "JUPYTER_PORT_RETRIES"} & set(gpuguards_defaults()):
        del os.environ[name]


def is_free(port: int) -> bool:
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind(("", port))
        except OSError:
            return False
    return True


def move_if_crowded() -> None:
    """With all its own ports taken, a server gets a spare one of the job's, or else Jupyter's usual ones."""
    defaults = gpuguards_defaults()
    first = int(defaults["JUPYTER_PORT"])
    last = first + int(defaults["JUPYTER_PORT_RETRIES"])
    if any(map(is_free, range(first, last + 1))):
        return
    withdraw()
    for port in range(last + 1, int(os.environ["GPUGUARD_PORT_LAST"])):
        if str(port) not in defaults.values() and is_free(port):
            os.environ["JUPYTER_PORT"] = str(port)
            os.environ["GPUGUARD_INTERNAL_SET"] += ",JUPYTER_PORT=%d" % port
            return


def watch_server() -> None:
    applications: Any = importlib.import_module("traitlets.config").Application
    server = applications.instance() if applications.initialized() else None
    if server is None or not server.has_trait("port_retries"):
        return
    choices = [name for name in ("port", "sock") if server.has_trait(name)]
    # Flags have been read by now. Other configuration files come later, and the variables last.
    server.observe(withdraw, names=choices)
    sections = [server.config[section] for section in server.section_names() if section in server.config]
    if "JUPYTER_PORT" not in gpuguards_defaults() or any(name in section for section in sections for name in choices):
        withdraw()
    else:
        move_if_crowded()


try:
    watch_server()
except Exception:
    # No Jupyter command may fail because of this file.
    pass
