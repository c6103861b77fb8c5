"""Runs clang-tidy on C++ and CUDA files.

    python scripts/tidy.py BUILD_FOLDER FILE...

Most of clang-tidy's time goes to the standard headers, so files with like flags are checked in
groups, each as one translation unit. A group that passes is remembered in the user's cache folder,
under a hash of the configuration, the flags and the text of every file included.
"""

import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

TIDY = "clang-tidy-19"
GROUP_SIZE = 80
ROOT = Path(__file__).resolve().parent.parent
PASSED = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tercel-lint"

Flags = tuple[str, ...]


def cuda_flags(nvcc: str, build: Path) -> Flags:
    # clang's CUDA wrapper includes a header that CUDA 13 has dropped, and that no kernel needs.
    stubs = build / "lint"
    stubs.mkdir(exist_ok=True)
    (stubs / "texture_fetch_functions.h").touch()
    toolkit = Path(nvcc).resolve().parents[1]
    return ("-xcuda", "--cuda-host-only", f"--cuda-path={toolkit}", f"-idirafter{stubs}")


def read_flags(build: Path) -> dict[Path, Flags]:
    """The flags that decide what each source file means, from the compilation database."""
    flags = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        words = shlex.split(re.sub("-isystem[ =]", "-isystem", entry["command"]))
        kept = tuple(w for w in words if w.startswith(("-I", "-isystem", "-D", "-std", "-m")))
        sources = [Path(entry["file"])]
        if sources[0].suffix == ".cu":
            kept += cuda_flags(words[0], build)
        elif sources[0].parent.name == "Unity":
            sources = [Path(name) for name in re.findall('#include "(.*)"', sources[0].read_text())]
        flags.update({source.resolve(): kept for source in sources})
    return flags


def widest(flags: Flags, others: list[Flags]) -> Flags:
    """Flags that only add include folders or a library's definitions mean the same to a file."""
    harmless = ("-I", "-isystem", "-DFMT_", "-DGTEST_", "-DTERCEL_VERSION")
    return max(
        (
            other
            for other in others
            if set(flags) <= set(other)
            and all(flag.startswith(harmless) for flag in set(other) - set(flags))
        ),
        key=len,
    )


def fingerprint(unit: Path, flags: Flags) -> str:
    paths = [flag for flag in flags if flag.startswith(("-I", "-isystem", "-D", "-std"))]
    command = ["g++", "-M", "-MG", *paths, str(unit)]
    rule = subprocess.run(command, capture_output=True, text=True, check=False).stdout
    included = [Path(word) for word in shlex.split(rule.replace("\\\n", " "))[2:]]
    total = hashlib.sha256((unit.read_text() + " ".join(flags)).replace(str(ROOT), "").encode())
    for path in [ROOT / ".clang-tidy", Path(__file__), *included]:
        total.update(path.read_bytes() if path.exists() else b"")
    return total.hexdigest()


def is_clean(sources: list[Path], flags: Flags) -> bool:
    suffix = ".c" if sources[0].suffix == ".c" else ".cpp"
    with tempfile.NamedTemporaryFile("w", suffix=suffix) as unit:
        unit.writelines(f'#include "{source}"  // NOLINT\n' for source in sources)
        unit.flush()
        mark = PASSED / fingerprint(Path(unit.name), flags)
        if mark.exists():
            return True
        command = [TIDY, "--quiet", f"--config-file={ROOT}/.clang-tidy", unit.name, "--", *flags]
        result = subprocess.run(command, capture_output=True, text=True, check=False)

    # Private names may clash when files share a unit. Those files are then checked apart.
    errors = re.findall(r"^(/.+?):\d+:\d+: error: .*\[clang-diagnostic-error]", result.stdout, re.M)
    if errors and len(sources) > 1:
        apart = [source for source in sources[1:] if str(source) in errors] or sources[1::2]
        rest = [source for source in sources if source not in apart]
        print(f"checking {', '.join(source.name for source in apart)} apart", flush=True)
        clean = all([is_clean(apart, flags), is_clean(rest, flags)])
    else:
        clean = result.returncode == 0
        if not clean:
            print(result.stdout or result.stderr, flush=True)
    if clean:
        mark.touch()
    return clean


def main() -> int:
    PASSED.mkdir(parents=True, exist_ok=True)
    flags_of = read_flags(Path(sys.argv[1]).resolve())
    kinds = sorted(set(flags_of.values()))
    alike = defaultdict(list)
    groups = []
    for source in sorted(Path(name).resolve() for name in sys.argv[2:]):
        if source in flags_of and source.is_relative_to(ROOT / "examples"):
            groups.append(([source], flags_of[source]))  # Each has a `main`.
        elif source in flags_of:
            alike[widest(flags_of[source], kinds)].append(source)
        else:
            print(f"{source.relative_to(ROOT)}: not part of this build, so not linted")
    groups += [
        (sources[first : first + GROUP_SIZE], flags)
        for flags, sources in alike.items()
        for first in range(0, len(sources), GROUP_SIZE)
    ]
    groups.sort(key=lambda group: -len(group[0]))
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        passed = list(pool.map(lambda group: is_clean(*group), groups))
    print(f"clang-tidy: {sum(passed)} of {len(passed)} groups of files are clean")
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
