"""Programs and checks that the Slurm tests share."""

from harness import wait_until

# Works until it is stopped or the file `go` appears. It takes $SAVE seconds to save its work, and
# an attempt that follows a stop ends at once unless $FOREVER is set.
WORKER = """
    cd "$XRUN_OUTPUT_DIR"
    attempt=$TORCHELASTIC_RESTART_COUNT
    trap 'trap "" TERM; sleep ${SAVE:-2} && touch saved.$attempt.$RANK; exit 0' TERM
    echo "$(hostname) $WORLD_SIZE" > started.$attempt.$RANK
    [ $attempt -gt 0 ] && [ -z "$FOREVER" ] && exit 0
    until [ -e "$TEST_MARK/go" ]; do sleep 0.3 & wait; done
"""


def on_slurm(*words):
    """Small jobs, so that many fit on a node."""
    return ["run", "launcher=slurm", "launcher.memory=100M", *words]


def start_workers(xrun, *words, ranks=1, env=None):
    """Submits WORKER, and waits until this many ranks run."""
    xrun.write("worker.sh", WORKER)
    xrun(*on_slurm(*words), "--detach", "--", "sh", "worker.sh", env=env)
    return xrun.wait_for_files("runs/*/*/started.0.*", ranks) if ranks else []


def let_workers_finish(xrun):
    (xrun.private / "go").touch()


def marks(xrun, kind, index=0):
    """Which attempts and ranks have "started" or "saved", as "ATTEMPT.RANK"."""
    files = xrun.folder.glob(f"runs/*/{index}/{kind}.*")
    return sorted(file.name.removeprefix(f"{kind}.") for file in files)


def reason(xrun, run="last/0"):
    return xrun.show(run)["failure"]["reason"]


def runs_by_slurms_word(xrun):
    """`ls` gives a slow Slurm only a glance, so this asks until Slurm has answered."""
    wait_until(lambda: "cannot reach Slurm" not in xrun("ls").stderr, "Slurm to answer")
    return xrun.runs()


def spy_on(xrun, cluster, command, before=""):
    """Wraps one of Slurm's commands, and returns a function that lists the calls so far.

    Calls from inside jobs are not listed. `before` is shell code that runs ahead of the command.
    """
    calls = xrun.private / f"{command}.calls"
    calls.touch()
    real = cluster.folder / "bin" / command
    wrapper = xrun.private / "spies" / command
    wrapper.parent.mkdir(exist_ok=True)
    record = f'[ -n "$SLURM_JOB_ID" ] || echo "$(date +%s.%N) $*" >> {calls}'
    wrapper.write_text(f'#!/bin/sh\n{record}\n{before}\nexec {real} "$@"\n')
    wrapper.chmod(0o755)
    xrun.env["PATH"] = f"{wrapper.parent}:{xrun.env['PATH']}"
    return lambda: calls.read_text().splitlines()


def wait_for_output(process, text):
    wait_until(lambda: text in process.output(), f"'{text}' in the output")
