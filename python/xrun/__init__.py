"""xrun from Python: read runs as DataFrames, log from a job, and run a function on many ranks.

    xrun.runs(where="status=succeeded", sort="-val/acc")
    xrun.metrics("last", keys="val/acc")
    xrun.log(step=10, loss=0.3)
    xrun.config()
    xrun.launch(train, 0.01, ranks=4)

It needs only the standard library, and pandas for the first two.
"""

from ._errors import Error, JobFailed, UsageError
from ._frames import metrics, runs
from ._job import config, log
from ._launch import launch

__all__ = ["Error", "JobFailed", "UsageError", "config", "launch", "log", "metrics", "runs"]
