"""videoSource and videoOutput."""

import math
import os
import signal
import threading
import time
import weakref
from collections.abc import Mapping, Sequence
from typing import Any

from .. import _core
from .._errors import BadInputError
from .._pictures import Pixels
from ._flags import Flags
from ._image import as_image, cudaImage


def _overwrites(flags: Flags, given: Mapping[str, Any]) -> bool:
    return "overwrite" in flags or bool(given.get("overwrite"))


def _address(uri: str, flags: Flags, position: int) -> str:
    return flags.positional[position] if not uri and 0 <= position < len(flags.positional) else uri


_recorders: "weakref.WeakSet[videoOutput]" = weakref.WeakSet()


def _finish_and_end(number: int, _frame: object) -> None:
    try:
        for output in list(_recorders):
            output.Close()
    finally:
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)


def _finish_on_signals(output: "videoOutput") -> None:
    """Python runs no finalisers when these end it. A script's own handlers are left alone."""
    _recorders.add(output)
    if threading.current_thread() is threading.main_thread():
        for number in (signal.SIGHUP, signal.SIGTERM):
            if signal.getsignal(number) == signal.SIG_DFL:
                signal.signal(number, _finish_and_end)


class videoSource:
    """Frames from a video, a camera, a stream, or a picture or a folder of them.

    It reads `--input-width`, `-height`, `-rate`, `-loop`, `-flip`, `-latency` and `-save` from
    `argv`, and `width`, `height`, `framerate`, `loop`, `flipMethod`, `latency` and `save` from
    `options`.
    """

    def __init__(
        self,
        uri: str = "",
        argv: Sequence[str] | None = None,
        positionArg: int = -1,
        options: Mapping[str, Any] | None = None,
    ) -> None:
        flags, given = Flags(argv), options or {}
        self._options: dict[str, Any] = {
            "resource": _address(str(uri), flags, positionArg) or "csi://0",
            "width": int(flags.get("input-width", "width") or given.get("width", 0)),
            "height": int(flags.get("input-height", "height") or given.get("height", 0)),
            "framerate": float(flags.get("input-rate", "framerate") or given.get("framerate", 0)),
            "loop": int(flags.get("input-loop", "loop") or given.get("loop", 0)),
            "flipMethod": flags.get("input-flip", "input-flip-method", "flip-method")
            or given.get("flipMethod", ""),
            "latency": int(
                flags.get("input-latency", "input-rtsp-latency") or given.get("latency", 200)
            ),
        }
        self._source: _core.VideoSource | None = None
        self._ahead: tuple[Pixels, float] | None = None
        self._size = (self._options["height"], self._options["width"])
        self._frames = 0
        self._copy: videoOutput | None = None
        self.Open()
        if copy := flags.get("input-save") or given.get("save"):
            self._copy = videoOutput(copy, options={"overwrite": _overwrites(flags, given)})

    @staticmethod
    def Usage() -> str:
        return (
            "input: --input-width --input-height --input-rate --input-loop --input-flip"
            " --input-latency --input-save\n"
        )

    def Open(self) -> None:
        if self._source is None:
            self._source = _core.VideoSource(*self._options.values())

    def Close(self) -> None:
        self._source = self._ahead = None
        if self._copy:
            self._copy.Close()

    def Capture(self, format: str = "rgb8", timeout: float = 1000) -> cudaImage | None:
        """The next frame, or None after `timeout` milliseconds (-1 for no limit).

        The call that meets the end gives None too, and later ones raise.
        """
        if self._source is None or not (self._ahead or self._source.is_streaming()):
            raise BadInputError("the video has ended or is closed; ask IsStreaming() first")
        self._look_ahead(math.inf if timeout < 0 else timeout / 1000)
        if self._ahead is None:
            return None
        pixels, seconds = self._ahead
        image = cudaImage._from_rgb(pixels, format)
        image.timestamp, image._rate = round(seconds * 1e9), self._source.rate()
        self._ahead = None
        self._frames += 1
        if self._copy:
            self._copy.Render(image)
        return image

    def IsStreaming(self) -> bool:
        """False once the last frame has been captured. It waits up to a second to know."""
        self._look_ahead(1)
        return self._source is not None and (self._ahead is not None or self._source.is_streaming())

    def GetWidth(self) -> int:
        return self._frame_size()[1]

    def GetHeight(self) -> int:
        return self._frame_size()[0]

    def GetFrameRate(self) -> float:
        self._frame_size()
        return self._source.rate() if self._source else 0.0

    def GetFrameCount(self) -> int:
        """How many have been captured."""
        return self._frames

    def GetOptions(self) -> dict[str, Any]:
        return dict(self._options)

    def _frame_size(self) -> tuple[int, int]:
        if self._frames == 0:
            self._look_ahead(10)
        return self._size

    def _look_ahead(self, seconds: float) -> None:
        """Waits in short steps, so that Ctrl-C is heard."""
        deadline = time.monotonic() + seconds
        while self._source and self._ahead is None and self._source.is_streaming():
            self._ahead = self._source.capture(max(0, min(0.1, deadline - time.monotonic())))
            if self._ahead is not None:
                self._size = self._ahead[0].shape[0], self._ahead[0].shape[1]
            if time.monotonic() >= deadline:
                break


class videoOutput:
    """A video file, a picture or numbered pictures, or a window.

    With no `uri` it is a window, or discards its frames where there is no display or `argv` has
    `--headless`. It reads `--output-codec`, `--bitrate`, `--output-save` and `--overwrite` from
    `argv`, and `codec`, `bitrate`, `framerate`, `save` and `overwrite` from `options`. A file is
    finished by `Close`, or when the program ends.
    """

    def __init__(
        self,
        uri: str = "",
        argv: Sequence[str] | None = None,
        positionArg: int = -1,
        options: Mapping[str, Any] | None = None,
    ) -> None:
        flags, given = Flags(argv), options or {}
        shows = _core.has_display() and "headless" not in flags and "no-display" not in flags
        address = _address(str(uri), flags, positionArg) or ("display://0" if shows else "")
        copy = flags.get("output-save") or given.get("save")
        self._addresses = [str(it) for it in (address, copy) if it]
        if len(set(map(os.path.realpath, self._addresses))) < len(self._addresses):
            raise BadInputError(f"{copy} is the output already; save it under another name")
        self._overwrite = _overwrites(flags, given)
        self._codec = flags.get("output-codec", "codec") or given.get("codec", "")
        self._bitrate = int(flags.get("bitrate") or given.get("bitrate", 4_000_000))
        self._given_rate = float(given.get("framerate", 0))
        self._size: tuple[int, ...] = (0, 0)
        self._frames = 0
        self._is_open = False
        self.Open()

    @staticmethod
    def Usage() -> str:
        return "output: --output-codec --bitrate --output-save --overwrite --headless\n"

    def Open(self) -> None:
        if not self._is_open:
            self._start(self._given_rate or 30)

    def Close(self) -> None:
        self._is_open = False
        for output in self._outputs:
            output.close()

    def Render(self, image: cudaImage) -> None:
        """Adds a frame. One from a videoSource keeps its time, unless `framerate` was given."""
        image = as_image(image)
        is_timed = image._rate > 0 and not self._given_rate
        if is_timed and self._frames == 0 and self._is_open:
            self._start(image._rate)  # Nothing has been written yet.
        for output in self._outputs:
            output.render(image._rgb(), image.timestamp / 1e9 if is_timed else None)
        self._size = image.shape
        self._frames += 1

    def SetStatus(self, text: str) -> None:
        """Does nothing: a window's title cannot be set."""

    def IsStreaming(self) -> bool:
        """False once it is closed, or its window is."""
        return self._is_open and all(output.is_streaming() for output in self._outputs)

    def GetWidth(self) -> int:
        return self._size[1]

    def GetHeight(self) -> int:
        return self._size[0]

    def GetFrameRate(self) -> float:
        return self._rate

    def GetFrameCount(self) -> int:
        return self._frames

    def _start(self, rate: float) -> None:
        self._outputs = [
            _core.VideoOutput(address, rate, self._codec, self._bitrate, self._overwrite)
            for address in self._addresses
        ]
        for output in self._outputs:
            weakref.finalize(self, output.close)
            _finish_on_signals(self)
        self._rate = rate
        self._is_open = True
