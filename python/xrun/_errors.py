"""The module's exceptions."""

from __future__ import annotations


class Error(RuntimeError):
    """xrun could not do what it was asked."""

    __module__ = "xrun"


class UsageError(Error, ValueError):
    """An argument is wrong, and nothing has been started."""

    __module__ = "xrun"


class JobFailed(Error):
    """The job of `launch` has not succeeded. `__cause__` is a rank's exception, if that was why.

    Attributes:
        run: The run's id, for `xrun show` and `xrun logs`.
        status: "failed", "cancelled" or "lost".
        rank: The rank that failed first, or None if the cause was no rank.
        traceback: That rank's traceback, or "" if it raised nothing.
    """

    __module__ = "xrun"

    def __init__(
        self,
        message: str,
        run: str = "",
        status: str = "failed",
        rank: int | None = None,
        traceback: str = "",
    ) -> None:
        super().__init__(message)
        self.run = run
        self.status = status
        self.rank = rank
        self.traceback = traceback
