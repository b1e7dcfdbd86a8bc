"""`./dev gpu-check [STEP...]`: checks xrun on real GPUs. docs/gpus.md describes the steps."""

import sys
import tempfile
import time
import traceback
from pathlib import Path

from tools.gpu_check import checks
from tools.gpu_check.build import XRUN, build_trainer

CHECKS = [checks.losses, checks.resume, checks.nccl, checks.packing, checks.warm, checks.speed]


def main() -> int:
    steps = {check.__name__: check for check in CHECKS}
    names = sys.argv[1:] or ["build", *steps]
    if unknown := [name for name in names if name not in ("build", *steps)]:
        print(f"there is no step {unknown[0]}; choose from build, {', '.join(steps)}")
        return 2
    if "build" in names or not XRUN.with_name("xrun-train").exists():
        print(f"build: {build_trainer()}", flush=True)
    failures = 0
    for name in (name for name in names if name in steps):
        start = time.monotonic()
        with tempfile.TemporaryDirectory() as folder:
            try:
                verdict = "ok: " + steps[name](checks.Project(Path(folder)))
            except Exception:
                failures += 1
                verdict = "FAILED\n" + traceback.format_exc()
        print(f"{name} ({time.monotonic() - start:.0f} s): {verdict}", flush=True)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
