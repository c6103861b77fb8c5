"""Runs clang-tidy on source files, skipping those that have passed before unchanged.

    python scripts/tidy.py BUILD_FOLDER FILE...

A pass is remembered in the user's cache folder under a hash of the configuration, the flags and
the text of every file included, so it holds in any checkout.
"""

import hashlib
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path

TIDY = "clang-tidy-19"
ROOT = Path(__file__).resolve().parent.parent
PASSED = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tercel-lint"


def read_flags(build: Path) -> dict[Path, list[str]]:
    """The flags that decide what each source file means, from the compilation database."""
    flags = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        words = shlex.split(entry["command"].replace("-isystem ", "-isystem"))
        kept = [word for word in words if word.startswith(("-I", "-isystem", "-D", "-std", "-m"))]
        flags[Path(entry["file"]).resolve()] = kept
    return flags


@cache
def digest(path: Path) -> bytes:
    return hashlib.sha256(path.read_bytes()).digest()


def fingerprint(source: Path, flags: list[str]) -> str:
    command = ["g++", "-x", "c++", "-M", "-MG", *flags, str(source)]
    rule = subprocess.run(command, capture_output=True, text=True, check=False).stdout
    included = [Path(word) for word in shlex.split(rule.replace("\\\n", " "))[1:]]
    total = hashlib.sha256(" ".join(flags).replace(str(ROOT), "").encode())
    for path in [ROOT / ".clang-tidy", Path(__file__), source, *included]:
        total.update(digest(path) if path.exists() else b"")
    return total.hexdigest()


def check(all_flags: dict[Path, list[str]], source: Path) -> bool:
    if source not in all_flags:
        print(f"{source.relative_to(ROOT)}: not part of this build, so not linted")
        return True
    flags = all_flags[source]
    mark = PASSED / fingerprint(source, flags)
    if mark.exists():
        return True
    command = [TIDY, "--quiet", str(source), "--", *flags]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        print(result.stdout or result.stderr, flush=True)
        return False
    mark.touch()
    return True


def main() -> int:
    PASSED.mkdir(parents=True, exist_ok=True)
    sources = [Path(name).resolve() for name in sys.argv[2:]]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        passed = list(pool.map(partial(check, read_flags(Path(sys.argv[1]))), sources))
    print(f"clang-tidy: {sum(passed)} of {len(passed)} files are clean")
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
