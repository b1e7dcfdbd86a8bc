"""`./dev bench [NAME...]`: runs bench/NAME.py, or all of them, and fails on a missed target."""

import importlib
import os
import pkgutil
import sys
import tempfile
from pathlib import Path
from unittest import mock

from bench.measure import Report


def main() -> int:
    known = [
        module.name
        for module in pkgutil.iter_modules([str(Path(__file__).parent)])
        if module.name not in ("__main__", "measure") and not module.ispkg
    ]
    names = sys.argv[1:] or known
    if unknown := sorted(set(names) - set(known)):
        print(f"no benchmark {', '.join(unknown)}; choose from {', '.join(known)}", file=sys.stderr)
        return 2
    report = Report()
    for name in names:
        print(f"\n{name}", flush=True)
        # What a section sets in the environment ends with it.
        with (
            tempfile.TemporaryDirectory(prefix="xrun-bench-") as scratch,
            mock.patch.dict(os.environ),
        ):
            importlib.import_module(f"bench.{name}").run(report, Path(scratch))
    return 1 if report.missed else 0


if __name__ == "__main__":
    sys.exit(main())
