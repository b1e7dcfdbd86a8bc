"""A project under git, and a job that waits while a test edits it."""

from harness import output_of

GATE = "touch started; until [ -e go ]; do sleep 0.02; done\n"
PYTHON_GATE = """
import os, time
open("started", "w").close()
while not os.path.exists("go"):
    time.sleep(0.02)
"""


def git(xrun, *words):
    identity = ("-c", "user.name=Ada", "-c", "user.email=ada@example.org")
    return output_of("git", *identity, *words, cwd=xrun.folder).strip()


def commit(xrun):
    git(xrun, "init")
    git(xrun, "add", "--all")
    git(xrun, "commit", "--message", "a version")
    return git(xrun, "rev-parse", "HEAD")


def sweep_during(xrun, edit, *words, status=0, env=None):
    """Runs two jobs in turn, and calls `edit` while the first waits at its gate."""
    sweep = xrun.start("run", "-m", "+seed=1,2", "launcher.parallel=1", *words, env=env)
    xrun.wait_for_files("started")
    edit()
    xrun.write("go", "")
    sweep.ends_with(status)


def printed(xrun, run="last/0"):
    """A job's own lines."""
    return [line for line in xrun.log(run).splitlines() if not line.startswith(("xrun:", "---"))]


def readable_by_others(folder):
    """The content of every file that others can reach and read."""
    text = b""
    for path in folder.iterdir():
        mode = path.lstat().st_mode
        if path.is_symlink():
            continue
        if path.is_dir():
            text += readable_by_others(path) if mode & 0o011 else b""
        elif mode & 0o044:
            text += path.read_bytes()
    return text
