"""jetson-utils' logger."""

import logging
from typing import ClassVar

from .._errors import BadInputError

_LEVELS = {
    "silent": logging.CRITICAL + 1,
    "error": logging.ERROR,
    "warning": logging.WARNING,
    "success": logging.INFO + 5,
    "info": logging.INFO,
    "verbose": logging.INFO - 5,
    "debug": logging.DEBUG,
}


class Log:
    """Prints to standard output. The level also applies to tercel's own notes."""

    _level: ClassVar[str] = "verbose"

    @staticmethod
    def Usage() -> str:
        return "logging: --log-level=" + "|".join(_LEVELS) + "\n"

    @classmethod
    def GetLevel(cls) -> str:
        return cls._level

    @classmethod
    def SetLevel(cls, level: str) -> None:
        if level not in _LEVELS:
            raise BadInputError(f"the level '{level}' is not one of {', '.join(_LEVELS)}")
        cls._level = level
        logging.getLogger("tercel").setLevel(_LEVELS[level])

    @classmethod
    def Error(cls, message: str) -> None:
        cls._print("error", message)

    @classmethod
    def Warning(cls, message: str) -> None:
        cls._print("warning", message)

    @classmethod
    def Success(cls, message: str) -> None:
        cls._print("success", message)

    @classmethod
    def Info(cls, message: str) -> None:
        cls._print("info", message)

    @classmethod
    def Verbose(cls, message: str) -> None:
        cls._print("verbose", message)

    @classmethod
    def Debug(cls, message: str) -> None:
        cls._print("debug", message)

    @classmethod
    def _print(cls, level: str, message: str) -> None:
        if _LEVELS[level] >= _LEVELS[cls._level]:
            print(message)
