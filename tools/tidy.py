"""Runs clang-tidy on every unit of a build, and remembers the units that were clean.

usage: tidy.py BUILD_DIR CACHE_DIR [PATH_PART...]

A unit's key covers its command, the project files that it includes and the checks. It leaves out
the clone's own path, so that clones share their results.
"""

import hashlib
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def project_files(unit: dict[str, str]) -> list[Path]:
    words = shlex.split(unit["command"])
    output = words.index("-o")
    del words[output : output + 2]
    rule = subprocess.check_output([*words, "-MM"], cwd=unit["directory"], text=True)
    return [Path(unit["directory"], name) for name in shlex.split(rule.replace("\\\n", " "))[1:]]


def key(unit: dict[str, str]) -> str:
    digest = hashlib.sha256(unit["command"].replace(str(ROOT), "").encode())
    for path in [ROOT / ".clang-tidy", *project_files(unit)]:
        digest.update(path.read_bytes())
    return digest.hexdigest()


def is_clean(unit: dict[str, str], build: Path, cache: Path) -> bool:
    marker = cache / key(unit)
    if marker.exists():
        return True
    print("clang-tidy", os.path.relpath(unit["file"], ROOT), flush=True)
    command = ["clang-tidy", "--quiet", f"--config-file={ROOT}/.clang-tidy", f"-p={build}"]
    result = subprocess.run([*command, unit["file"]], capture_output=True, text=True)
    if result.returncode != 0:
        print(result.stdout or result.stderr, flush=True)
        return False
    marker.touch()
    return True


def main() -> int:
    build, cache, wanted = Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:]
    cache.mkdir(parents=True, exist_ok=True)
    units = [
        unit
        for unit in json.loads((build / "compile_commands.json").read_text())
        if "/generated/" not in unit["file"]
        and (not wanted or any(part in os.path.relpath(unit["file"], ROOT) for part in wanted))
    ]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(lambda unit: is_clean(unit, build, cache), units))
    print(f"clang-tidy: {sum(results)} of {len(results)} units are clean")
    return 0 if results and all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
