"""The `argv` that the original classes take: a script's whole command line."""

from collections.abc import Sequence


class Flags:
    """Names ignore case and take `_` for `-`. Those that nobody asks for are the script's own."""

    def __init__(self, argv: Sequence[str] | None) -> None:
        self._values: dict[str, str] = {}
        self.positional = [word for word in (argv or [])[1:] if not word.startswith("-")]
        words = list(argv or [])
        for word, following in zip(words, [*words[1:], "--"], strict=False):
            if word.startswith("--"):
                name, equals, value = word[2:].partition("=")
                # `--flag value`, as the script's own argparse reads it.
                if not equals and not following.startswith("--"):
                    value = following
                self._values[name.lower().replace("_", "-")] = value

    def __contains__(self, name: str) -> bool:
        return name in self._values

    def get(self, *names: str) -> str | None:
        """The value of the first of these flags that has one."""
        return next(filter(None, map(self._values.get, names)), None)
