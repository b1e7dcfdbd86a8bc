"""A job of the manual launcher on test hosts."""

import json
import shlex
from pathlib import Path

from harness import wait_until

# Notes its place in the attempt, and runs until it is told how to end.
MEMBER = """
    echo "attempt $TORCHELASTIC_RESTART_COUNT rank $RANK of $WORLD_SIZE on $(hostname)"
    touch "up.$TORCHELASTIC_RESTART_COUNT.$WORLD_SIZE.$RANK"
    until [ -e go ]; do
        if [ -e "fail.$TORCHELASTIC_RESTART_COUNT.$RANK" ]; then echo "it broke"; exit 9; fi
        sleep 0.2
    done
"""


class ManualJob:
    def __init__(self, xrun, hosts, *settings, command=("sh", "member.sh")):
        self.xrun, self.hosts = xrun, hosts
        xrun.write("member.sh", MEMBER)
        endpoint = f"launcher.endpoint={hosts.address(0)}:29400"
        printed = xrun("run", "launcher=manual", endpoint, *settings, "--", *command).stdout
        *lines, self.sweep = printed.splitlines()
        self.commands = [shlex.split(line) for line in lines]
        self.spec = Path(self.commands[0][3])
        self.dir = xrun.root / self.sweep / "0"

    def start(self, node, host=None, **options):
        """Runs the printed command of a node, by default on the host of that number."""
        on = self.hosts.on(node if host is None else host, hide=options.pop("hide", None))
        return self.xrun.start_command([*on, *self.commands[node]], **options)

    def wait_for_attempt(self, attempt, world_size):
        self.xrun.wait_for_files(f"up.{attempt}.{world_size}.*", world_size)

    def wait_for_world(self, world_size, after=-1):
        """Returns the first attempt later than `after` in which that many ranks run."""

        def formed():
            for path in sorted(self.xrun.folder.glob(f"up.*.{world_size}.0")):
                attempt = int(path.name.split(".")[1])
                ranks = list(self.xrun.folder.glob(f"up.{attempt}.*"))
                if attempt > after and len(ranks) == world_size:
                    return [attempt]
            return None

        return wait_until(formed, f"a world of {world_size}")[0]

    def events(self, name):
        lines = (self.dir / "events.jsonl").read_text().splitlines()
        return [event for event in map(json.loads, lines) if event["event"] == name]

    def finish(self, *nodes):
        self.xrun.write("go", "")
        for node in nodes:
            node.ends_with(0)
        assert self.xrun.statuses() == ["succeeded"]
