"""poseNet, and what it finds."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

from .. import _core
from .._errors import BadInputError
from .._tasks import Predictor
from ._flags import Flags
from ._image import as_image, cudaImage
from ._network import Network


@dataclass
class Keypoint:
    ID: int
    x: float
    y: float


_Keypoint = Keypoint


@dataclass
class ObjectPose:
    """The keypoints that were found, and the links between them as positions in that list."""

    Keypoint: ClassVar = Keypoint

    ID: int
    Keypoints: list[_Keypoint]
    Links: list[tuple[int, int]]
    _names: Sequence[str] = field(repr=False)

    @property
    def ROI(self) -> tuple[float, float, float, float]:
        xs, ys = [it.x for it in self.Keypoints], [it.y for it in self.Keypoints]
        return min(xs), min(ys), max(xs), max(ys)

    @property
    def Left(self) -> float:
        return self.ROI[0]

    @property
    def Top(self) -> float:
        return self.ROI[1]

    @property
    def Right(self) -> float:
        return self.ROI[2]

    @property
    def Bottom(self) -> float:
        return self.ROI[3]

    def FindKeypoint(self, id: int | str) -> int:
        """The position in `Keypoints` of the one with this ID or name, or -1."""
        places = (i for i, it in enumerate(self.Keypoints) if id in (it.ID, self._names[it.ID]))
        return next(places, -1)

    def FindLink(self, a: int | str, b: int | str) -> int:
        """The position in `Links` of the one between these keypoints, or -1."""
        ends = {self.FindKeypoint(a), self.FindKeypoint(b)}
        return next((i for i, link in enumerate(self.Links) if set(link) == ends), -1)


_ObjectPose = ObjectPose


class poseNet(Network):
    """Finds poses, with any head that tercel knows. `threshold` is 0.15 for trt_pose."""

    ObjectPose: ClassVar = ObjectPose

    def __init__(
        self,
        network: str = "",
        argv: Sequence[str] | None = None,
        threshold: float | None = None,
        model: str | None = None,
        topology: str | None = None,
        colors: str | None = None,
        input_blob: str | None = None,
        output_cmap: str | None = None,
        output_paf: str | None = None,
        **options: Any,
    ) -> None:
        flags = Flags(argv)
        file = topology or flags.get("topology")
        stated = _core.Topology.read(file) if file else None
        if stated:
            options["metadata"] = {
                **options.get("metadata", {}),
                "tercel.skeleton": stated.skeleton(),
            }
        blobs = [output_cmap or flags.get("output-cmap"), output_paf or flags.get("output-paf")]
        super().__init__(network, flags, model, None, input_blob, blobs, options)
        self._colors = [
            color for color, _ in _core.class_colors(colors or flags.get("colors"), None)
        ]
        self._keypoint_scale = float(flags.get("keypoint-scale") or 0.0052)
        self._link_scale = float(flags.get("link-scale") or 0.0013)
        self._select(float(flags.get("threshold") or 0) or threshold)
        self._labels = self._predictor.labels
        # Until there is a pose, the model's label is all that tells how many keypoints it has.
        likely = (
            21 if self._labels == ["hand"] else 18 if self._predictor.head == "trt-pose" else 17
        )
        self._topology = stated or _core.Topology.usual(likely)

    @staticmethod
    def Usage() -> str:
        return "poseNet: --model --topology --colors --threshold --keypoint-scale --link-scale\n"

    def Process(self, image: cudaImage, overlay: str = "links,keypoints") -> list[_ObjectPose]:
        """The poses. They are drawn on `image` unless `overlay` is "none"."""
        image = as_image(image)
        rows = self._timed(lambda: self._predictor(image._rgb())).keypoints
        if len(rows) and rows.shape[1] != self.GetNumKeypoints():
            self._topology = _core.Topology.usual(rows.shape[1])
        poses: list[_ObjectPose] = []
        for row in rows.tolist():
            found = [
                Keypoint(number, x, y)
                for number, (x, y, score) in enumerate(row)
                if _core.is_keypoint_found(score, self._predictor.head)
            ]
            places = {it.ID: i for i, it in enumerate(found)}
            links = [
                (places[a], places[b]) for a, b in self._topology.links if {a, b} <= set(places)
            ]
            if found:
                poses.append(ObjectPose(len(poses), found, links, self._topology.keypoints))
        self.Overlay(image, poses, overlay)
        return poses

    def Overlay(
        self,
        input: cudaImage,
        poses: Sequence[_ObjectPose],
        overlay: str = "links,keypoints",
        output: cudaImage | None = None,
    ) -> None:
        """Draws on `output`, or else on `input`: any of box, links and keypoints."""
        points = [{it.ID: (it.x, it.y) for it in pose.Keypoints} for pose in poses]
        rows = [[it.get(number) for number in range(self.GetNumKeypoints())] for it in points]
        scales = (self._keypoint_scale, self._link_scale)
        drawn = _core.draw_poses(input._rgb(), rows, self._topology, overlay, *scales, self._colors)
        (output or input)._fill(drawn)

    def GetNumKeypoints(self) -> int:
        return len(self._topology.keypoints)

    def GetKeypointName(self, index: int) -> str:
        if not 0 <= index < self.GetNumKeypoints():
            raise BadInputError(f"there is no keypoint {index}; there are {self.GetNumKeypoints()}")
        return self._topology.keypoints[index]

    def FindKeypointID(self, name: str) -> int:
        """-1 if there is no such keypoint."""
        names = self._topology.keypoints
        return names.index(name) if name in names else -1

    def GetThreshold(self) -> float:
        return self._predictor._core.threshold()

    def SetThreshold(self, threshold: float) -> None:
        """Compiles again, since the threshold is part of the plan."""
        self._select(threshold)

    def GetKeypointScale(self) -> float:
        return self._keypoint_scale

    def SetKeypointScale(self, scale: float) -> None:
        self._keypoint_scale = scale

    def GetLinkScale(self) -> float:
        return self._link_scale

    def SetLinkScale(self, scale: float) -> None:
        self._link_scale = scale

    def _select(self, threshold: float | None) -> None:
        self._predictor = Predictor(self._engine, task="pose", threshold=threshold)
