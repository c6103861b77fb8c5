"""Serves a detector over HTTP, and runs requests that come together as one batch.

python ray_serve.py MODEL [PORT]
curl --data-binary @photo.jpg http://127.0.0.1:8000/

It starts Ray on this machine, unless RAY_ADDRESS names a cluster.
"""

import asyncio
import sys
from typing import Any

import ray
from ray import serve
from ray.serve._private import replica
from starlette.requests import Request
from starlette.responses import JSONResponse

import tercel
import tercel.ray

BATCH = 8


def keep_to_the_nodes_address() -> None:
    """A replica opens a port for its peers on every interface, and no setting changes that."""
    add_port, address = replica.add_port_to_grpc_server, ray.util.get_node_ip_address()
    replica.add_port_to_grpc_server = lambda server, _: add_port(server, f"{address}:0")


@serve.deployment(max_ongoing_requests=4 * BATCH)
class Detect:
    def __init__(self, model: bytes) -> None:
        keep_to_the_nodes_address()
        # A batch pays on a GPU. A CPU is as fast with one picture at a time.
        self.detector = tercel.Detector(model, batch=BATCH if ray.get_gpu_ids() else 1)

    @serve.batch(max_batch_size=BATCH, batch_wait_timeout_s=0.005)
    async def detect(self, pictures: list[Any]) -> list[tercel.Detections]:
        return await asyncio.to_thread(self.detector, pictures)

    async def __call__(self, request: Request) -> JSONResponse:
        # Decoded apart, so that a bad picture fails its own request and not the batch.
        try:
            pixels = await asyncio.to_thread(tercel.read_image, await request.body())
        except tercel.Error as error:
            return JSONResponse({"error": str(error)}, status_code=400)
        return JSONResponse({"detections": [it._asdict() for it in await self.detect(pixels)]})


if __name__ == "__main__":
    contents = tercel.load(sys.argv[1], device="cpu").to_bytes()  # Replicas need no file of it.
    tercel.ray.init()
    gpus = int(ray.cluster_resources().get("GPU", 0))
    replicas = Detect.options(num_replicas=gpus or 1, ray_actor_options={"num_gpus": min(gpus, 1)})
    port = int(sys.argv[2]) if len(sys.argv) > 2 else 8000
    serve.start(http_options={"host": "127.0.0.1", "port": port, "location": "HeadOnly"})
    serve.run(replicas.bind(contents), blocking=True)
