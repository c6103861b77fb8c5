"""Runs a vision model on many machines, with Ray Data. It needs `pip install tercel[ray]`.

rows = tercel.ray.detect("yolov8n.onnx", "s3://bucket/photos/")
rows.write_parquet("s3://bucket/boxes/")
"""

import atexit
import io
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

try:
    import pyarrow
    import ray
    import ray.data
except ImportError as error:
    raise ImportError(f"{error}; tercel.ray needs: pip install 'tercel[ray]'") from error

from . import _core, _tasks
from ._arrays import Array
from ._engine import Engine, Model, load
from ._errors import BadInputError, Error
from ._options import Options
from ._pictures import Picture, Pixels, read_image
from ._ray_node import LocalNode
from ._result import Result
from ._tasks import Classifier, Detector

__all__ = ["Predictor", "classify", "detect", "init", "predict", "read_images"]

_Paths = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]

_Task = type[Classifier] | type[Detector] | type[_tasks.Predictor]

_PLACEMENT = ["device", "threads", "strict"]
_CLASS = [("class_id", pyarrow.int32()), ("label", pyarrow.string()), ("score", pyarrow.float32())]
_FLOATS = pyarrow.list_(pyarrow.float32())
_INTEGERS = pyarrow.list_(pyarrow.int64())
_CLASSES = pyarrow.list_(pyarrow.struct(_CLASS))
_BOX = ("box", _FLOATS)

# Those of `ray.init` that are about the script, and not about the node that it starts.
_SCRIPT_ARGUMENTS = [
    "configure_logging", "ignore_reinit_error", "job_config", "log_to_driver", "logging_config",
    "logging_format", "logging_level", "namespace", "runtime_env",
]  # fmt: skip

_local_nodes: list[LocalNode] = []


@atexit.register
def _stop_local_node() -> None:
    if _local_nodes:
        ray.shutdown()
        _local_nodes.pop().stop()


def init(address: str | None = None, **arguments: Any) -> None:
    """Joins the cluster at `address` or RAY_ADDRESS, or else starts a Ray on this machine.

    That one listens on loopback alone, and has no dashboard, usage reports or look-ups of cloud
    metadata, and ends with the script. `arguments` go to `ray.init`. Nothing happens if Ray is
    initialised already, and the other functions here call this themselves.
    """
    if ray.is_initialized():
        return
    _stop_local_node()  # One that the script has left by `ray.shutdown`.
    address = address or os.environ.get("RAY_ADDRESS") or "local"
    if address == "local":
        own = {key: arguments.pop(key) for key in _SCRIPT_ARGUMENTS if key in arguments}
        _local_nodes.append(LocalNode(arguments))
        address, arguments = _local_nodes[0].address, own
    ray.init(address, **arguments)


def read_images(paths: _Paths, **arguments: Any) -> ray.data.Dataset:
    """The `path` and `bytes` of each picture in these files or folders, for a predictor to decode.

    `ray.data.read_images` serves too, but it stops the job at a corrupt file and ignores EXIF
    orientation. `arguments` go to `ray.data.read_binary_files`.
    """
    init()
    names = [paths] if isinstance(paths, str | os.PathLike) else paths
    arguments = {"include_paths": True, "file_extensions": _core.picture_extensions(), **arguments}
    return ray.data.read_binary_files([os.fspath(name) for name in names], **arguments)


def _objects_type(depth: int) -> Any:
    """Of objects with all that any task gives, and with objects inside them to this depth."""
    return pyarrow.list_(
        pyarrow.struct(
            [
                *_CLASS,
                _BOX,
                ("keypoints", pyarrow.list_(_FLOATS)),
                ("corners", pyarrow.list_(_FLOATS)),
                ("mask", pyarrow.struct([("size", _INTEGERS), ("counts", _INTEGERS)])),
                ("text", pyarrow.string()),
                ("embedding", _FLOATS),
                ("classes", _CLASSES),
                *([("detections", _objects_type(depth - 1))] if depth else []),
            ]
        )
    )


def _column_types(task: Classifier | Detector | _tasks.Predictor, followers: int) -> dict[str, Any]:
    """Stated, since they cannot be inferred from a batch in which nothing was found."""
    if isinstance(task, Detector):
        return {"detections": pyarrow.list_(pyarrow.struct([*_CLASS, _BOX]))}
    name = "classify" if isinstance(task, Classifier) else task.task
    of_whole_pictures = {
        "classify": {"classes": _CLASSES},
        "segment": {"classes": _CLASSES, "map": pyarrow.large_binary()},
        "matte": {"classes": _CLASSES, "map": pyarrow.large_binary()},
        "depth": {"map": pyarrow.large_binary()},
        "embed": {"embedding": _FLOATS},
    }
    return of_whole_pictures.get(name, {"detections": _objects_type(followers)})


def _with_class_ids(items: list[dict[str, Any]]) -> list[dict[str, Any]]:
    for item in items:
        item["class_id"] = item.pop("class")
        for inner in ("classes", "detections"):
            _with_class_ids(item.get(inner, []))
    return items


def _cell(found: Any, column: str) -> Any:
    if not isinstance(found, Result):
        return [item._asdict() for item in found]
    if column == "classes":
        rows = zip(found.class_ids.tolist(), found.labels, found.scores.tolist(), strict=True)
        return list(rows)
    if column == "map":
        file = io.BytesIO()
        np.save(file, np.asarray(found.map))
        return file.getvalue()
    cell = found.to_dict()[column]
    return _with_class_ids(cell) if column == "detections" else cell


def _add_followers(task: Any, followers: Iterable[Any], placement: Mapping[str, Any]) -> None:
    """One that is a predictor already keeps its own device."""
    for follower in followers:
        task.then(follower, **({} if isinstance(follower, _tasks.Predictor) else placement))


class Predictor:
    """The class to give `Dataset.map_batches`. Each actor makes one `task(model, **options)`.

    It replaces the column `bytes` or `image` by those of the results, and adds `error`, which is
    null unless the picture could not be read. `model` may be a reference from `ray.put`, and so may
    the models or predictors in `then`, which follow a `tercel.Predictor`.
    """

    def __init__(
        self, task: _Task, model: Model | Any, /, *, then: Sequence[Any] = (), **options: Any
    ) -> None:
        def fetched(item: Any) -> Any:
            return ray.get(item) if isinstance(item, ray.ObjectRef) else item

        self._task = task(fetched(model), **options)
        placement = {key: options[key] for key in _PLACEMENT if key in options}
        _add_followers(self._task, map(fetched, then), placement)
        self._decoders = ThreadPoolExecutor(options.get("threads") or None)
        self._types = _column_types(self._task, len(then))

    def __call__(self, batch: Mapping[str, Array]) -> pyarrow.Table:
        source = "bytes" if "bytes" in batch else "image"
        if source not in batch:
            raise BadInputError(
                f"pictures go in a column 'bytes' or 'image', but there are {list(batch)}"
            )
        decoded = list(self._decoders.map(_pixels_or_error, batch[source]))
        pictures = [item for item in decoded if not isinstance(item, str)]
        found: Iterator[Any] = iter(self._task(pictures))
        errors = [item if isinstance(item, str) else None for item in decoded]
        results = [None if error else next(found) for error in errors]

        columns = {
            name: pyarrow.array(column if column.ndim == 1 else column.tolist())
            for name, column in batch.items()
            if name != source
        }
        for name, kind in self._types.items():
            cells = [None if result is None else _cell(result, name) for result in results]
            columns[name] = pyarrow.array(cells, kind)
        columns["error"] = pyarrow.array(errors, pyarrow.string())
        return pyarrow.table(columns)


def _pixels_or_error(picture: Picture) -> Pixels | str:
    try:
        pixels = read_image(picture)
    except Error as error:
        return str(error)
    return pixels if pixels.size else "the picture is empty"


def _share_out(
    resources: Mapping[str, float], nodes: int, actors: int | None, options: Mapping[str, Any]
) -> tuple[int, int, dict[str, int]]:
    """How many actors there are, how many threads each has, and what each asks of Ray."""
    cpus = int(resources.get("CPU", 0))
    gpus = 0 if options.get("device") == "cpu" else int(resources.get("GPU", 0))
    spare = max(1, cpus - nodes)  # Reading and writing need a CPU too.
    # A GPU's threads decode. Few are asked for, so that they fit the node that has the GPU.
    threads = options.get("threads") or (max(1, min(4, spare // gpus)) if gpus else 1)
    actors = actors or gpus or max(1, spare // threads)
    # Actors that reserved every CPU would wait for ever for their pictures.
    reserved = threads if actors * threads < cpus else 0
    if gpus and actors > gpus:
        raise BadInputError(f"each actor takes a GPU, and there are {gpus}; ask for no more actors")
    return actors, threads, {"num_cpus": reserved, "num_gpus": 1 if gpus else 0}


def _on_cpu(model: Model | Engine, loading: Mapping[str, Any]) -> Engine:
    return load(model.to_bytes() if isinstance(model, Engine) else model, device="cpu", **loading)


def _predict(
    task: _Task,
    model: Model | Engine,
    pictures: ray.data.Dataset | _Paths,
    actors: int | None,
    options: dict[str, Any],
    then: Sequence[Model | Engine | _tasks.Predictor] = (),
) -> ray.data.Dataset:
    # The model is opened here first: a mistake then shows at once, and actors need no file of it.
    placement = {key: options.pop(key) for key in _PLACEMENT if key in options}
    loading = {key: options.pop(key) for key in Options.__annotations__ if key in options}
    engine = _on_cpu(model, loading)
    contents = engine.to_bytes()
    trial = task(engine, **{**options, "batch": 1})
    followers = [
        it if isinstance(it, _tasks.Predictor) else _on_cpu(it, {}).to_bytes() for it in then
    ]
    _add_followers(trial, followers, {"device": "cpu"})

    init()
    nodes = sum(node["Alive"] for node in ray.nodes())
    actors, threads, needs = _share_out(ray.cluster_resources(), nodes, actors, placement)
    options = {"batch": 8 if needs["num_gpus"] else 1, **options, **placement}
    dataset = pictures if isinstance(pictures, ray.data.Dataset) else read_images(pictures)
    return dataset.map_batches(
        Predictor,
        fn_constructor_args=[task, ray.put(contents)],
        fn_constructor_kwargs={
            **options,
            "threads": threads,
            "labels": trial.labels or None,
            "then": list(map(ray.put, followers)),
        },
        batch_size=max(16, 4 * options["batch"]),
        compute=ray.data.ActorPoolStrategy(size=actors),
        **needs,
    )


def classify(
    model: Model | Engine,
    pictures: ray.data.Dataset | _Paths,
    *,
    actors: int | None = None,
    **options: Any,
) -> ray.data.Dataset:
    """As `detect`, with the options of `tercel.Classifier` and a column `classes`."""
    return _predict(Classifier, model, pictures, actors, options)


def detect(
    model: Model | Engine,
    pictures: ray.data.Dataset | _Paths,
    *,
    actors: int | None = None,
    **options: Any,
) -> ray.data.Dataset:
    """A row for each picture, with its `path`, its `detections` and an `error` or null.

    `pictures` are files and folders, or a dataset for `Predictor`. There is an actor for each GPU,
    or without any for each CPU but one a node. `options` are those of `tercel.Detector`.
    """
    return _predict(Detector, model, pictures, actors, options)


def predict(
    model: Model | Engine,
    pictures: ray.data.Dataset | _Paths,
    *,
    then: Model | Engine | _tasks.Predictor | list[Model | Engine | _tasks.Predictor] | None = None,
    actors: int | None = None,
    **options: Any,
) -> ray.data.Dataset:
    """As `detect`, for a model of any task, with the options of `tercel.Predictor`.

    `then` is a model, or a list of them, to run on each object. To give one options, pass a
    `tercel.Predictor` of it. The columns depend on the task: `detections`, `classes`, `embedding`,
    or `map` as the contents of an .npy file.
    """
    followers = [] if then is None else then if isinstance(then, list) else [then]
    return _predict(_tasks.Predictor, model, pictures, actors, options, followers)
