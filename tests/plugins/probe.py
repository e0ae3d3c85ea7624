"""Reports what WASI gives a plugin. A test adds it to the Python example."""

import json
import os
import socket
import sys
import time
from collections.abc import Callable


def attempt(action: Callable[[], object]) -> str:
    try:
        action()
    except OSError:
        return "refused"
    return "granted"


def probe(config: str) -> None:
    options = json.loads(config)
    if "file" not in options:
        return
    began = time.monotonic_ns()
    time.sleep(3600)
    findings = {
        "environment": dict(os.environ).get("SLOTWEIR_PROBE"),
        "time": int(time.time()),
        "slept": time.monotonic_ns() - began,
        "random": [os.urandom(8).hex(), os.urandom(8).hex()],
        "file": attempt(lambda: os.stat(options["file"])),
        "socket": attempt(socket.socket),
        "stdin": sys.stdin.read(),
    }
    print(json.dumps(findings), flush=True)
    raise LookupError("no such layout")
