"""A Ray of one node that listens on loopback alone and calls nobody, by Ray's public API.

Ray settles whether it uses loopback when it is imported, which a script may have done already. So
this module runs as a process of its own, which holds the node until its standard input is closed.
"""

import logging
import os
import pickle
import socket
import subprocess
import sys
from collections.abc import Mapping
from typing import Any

from ._errors import DeviceError

SETTINGS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # Despite its name, this is what makes Ray take 127.0.0.1 as its address on Linux too.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
}


class LocalNode:
    """`arguments` go to `ray.init`."""

    def __init__(self, arguments: Mapping[str, Any]) -> None:
        reading, writing = os.pipe()
        self._process = subprocess.Popen(
            [sys.executable, "-m", __name__, str(writing)],
            stdin=subprocess.PIPE,
            pass_fds=[writing],
            env={**os.environ, **SETTINGS, "PYTHONPATH": os.pathsep.join(sys.path)},
            start_new_session=True,  # Ctrl-C is the script's to handle.
        )
        os.close(writing)
        assert self._process.stdin
        pickle.dump(dict(arguments), self._process.stdin)
        self._process.stdin.flush()
        with os.fdopen(reading) as answer:
            port = answer.readline().strip()
        if not port:
            self.stop()
            raise DeviceError("Ray did not start on this machine; its reason is printed above")
        self.address = f"[::ffff:127.0.0.1]:{port}"
        """Given plain 127.0.0.1, Ray would connect to the machine's outer address instead."""

    def stop(self) -> None:
        assert self._process.stdin
        self._process.stdin.close()
        self._process.wait()


def _hold_node(answer: int) -> None:
    import ray

    os.set_inheritable(answer, False)
    arguments = pickle.load(sys.stdin.buffer)
    # Even with the dashboard and usage reports off, Ray starts the dashboard's process, which asks
    # the metadata addresses of three clouds where it is. If its port is taken, Ray does without.
    with socket.create_server(("127.0.0.1", 0)) as taken:
        arguments.update(include_dashboard=False, dashboard_host="127.0.0.1")
        arguments.update(dashboard_port=taken.getsockname()[1], logging_level=logging.CRITICAL)
        ray.init("local", log_to_driver=False, **arguments)
    os.write(answer, f"{ray.get_runtime_context().gcs_address.rpartition(':')[2]}\n".encode())
    sys.stdin.buffer.read()
    ray.shutdown()


if __name__ == "__main__":
    _hold_node(int(sys.argv[1]))
