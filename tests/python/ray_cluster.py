"""Two nodes on loopback, until standard input is closed. It prints the head's port.

It needs the environment of `tercel._ray_node`, and keeps the dashboard from starting as that does.
"""

import socket
import sys

from ray.cluster_utils import Cluster

nodes = Cluster()
try:
    with socket.create_server(("127.0.0.1", 0)) as taken:
        dashboard = {"dashboard_host": "127.0.0.1", "dashboard_port": taken.getsockname()[1]}
        for _ in range(2):
            # Each claims a GPU, and so gets one actor. An engine that finds none takes the CPU.
            nodes.add_node(num_cpus=2, num_gpus=1, include_dashboard=False, **dashboard)
    print(nodes.address.rpartition(":")[2], flush=True)
    sys.stdin.read()
finally:
    nodes.shutdown()
