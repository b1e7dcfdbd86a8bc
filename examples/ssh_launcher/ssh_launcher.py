#!/usr/bin/env python3
"""An xrun launcher that starts a job's nodes over ssh. README.md says how to use it.

`submit` leaves a keeper process behind for each job. It waits for free hosts, holds one ssh
connection to each, and keeps the job's state in a folder, whose name is the job's handle.
"""

import contextlib
import fcntl
import json
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import IO, Any

Json = dict[str, Any]

# Runs on each host. Its input is the token, the spec, and then signals for the supervisor. The
# input's end means that the connection is lost, and stops the supervisor too.
REMOTE = r"""
folder=$(mktemp -d) || exit
trap 'rm -rf "$folder"' EXIT
for file in token spec.json; do read -r line && printf '%s\n' "$line" >"$folder/$file"; done
exec 3<&0
"$0" node --spec "$folder/spec.json" "$@" </dev/null 3<&- &
node=$!
{ while read -r signal; do kill -s "$signal" $node; done; kill $node; } <&3 >/dev/null 2>&1 &
relay=$!
wait $node
status=$?
kill $relay 2>/dev/null
exit $status
"""
SSH_FAILED = 255


def hosts_of(job: Json) -> list[str]:
    hosts = job["options"].get("hosts", [])
    return [str(host) for host in (hosts if isinstance(hosts, list) else [hosts])]


def try_lock(path: Path) -> IO[str] | None:
    """The lock lasts until the file is closed, in every process that has it."""
    file = path.open("a")
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        file.close()
        return None
    return file


def write(path: Path, text: str) -> None:
    partial = path.with_suffix(".partial")
    partial.write_text(text)
    partial.rename(path)


class Keeper:
    def __init__(self, home: Path, job: Json) -> None:
        self.home = home
        self.job = job
        self.claims: dict[str, IO[str]] = {}

    def run(self) -> None:
        while not self.stop_signal() and not self.claim_hosts():
            time.sleep(0.2)
        if self.stop_signal():
            return self.tell("cancelled")
        self.tell("running")
        nodes = [self.start_node(rank, host) for rank, host in enumerate(self.claims)]
        sent = ""
        while any(node.poll() is None for node in nodes):
            signal = self.stop_signal() or ("TERM" if self.is_hopeless(nodes) else "")
            if signal != sent:
                sent = signal
                for node in nodes:
                    send_line(node, signal)
            time.sleep(0.1)
        # An elastic job may succeed without some of its nodes.
        if nodes[0].returncode == 0:
            return self.tell("succeeded")
        rank = next((i for i, node in enumerate(nodes) if node.returncode == SSH_FAILED), 0)
        lines = self.log(rank).read_text(errors="replace").splitlines() or ["ssh failed"]
        self.tell("failed", f"{list(self.claims)[rank]}: {lines[-1]}")

    def claim_hosts(self) -> bool:
        """Takes all the hosts that the job needs, or none. A host runs one job of a sweep."""
        for host in hosts_of(self.job):
            if claim := try_lock(self.home.parent / f"host-{host.replace('/', '_')}.lock"):
                self.claims[host] = claim
            if len(self.claims) == self.job["resources"]["nodes"]:
                return True
        while self.claims:
            self.claims.popitem()[1].close()
        return False

    def start_node(self, rank: int, host: str) -> "subprocess.Popen[bytes]":
        first = next(iter(self.claims)).rpartition("@")[2]
        remote = [
            "sh",
            "-c",
            REMOTE,
            self.job["xrun"],
            f"--node-rank={rank}",
            f"--endpoint={first}",
        ]
        options = [str(word) for word in self.job["options"].get("ssh_options", [])]
        ssh = ["ssh", *options, "-T", "-oBatchMode=yes", "-oServerAliveInterval=10", "--", host]
        with self.log(rank).open("wb") as log:
            node = subprocess.Popen(
                [*ssh, shlex.join(remote)], stdin=subprocess.PIPE, stdout=log, stderr=log
            )
        send_line(node, Path(self.job["token_file"]).read_text().strip())
        send_line(node, json.dumps(json.loads(Path(self.job["spec"]).read_bytes())))
        return node

    def is_hopeless(self, nodes: "list[subprocess.Popen[bytes]]") -> bool:
        left = sum(node.poll() is None for node in nodes)
        return nodes[0].returncode is not None or left < int(self.job["resources"]["min_nodes"])

    def stop_signal(self) -> str:
        order = self.home / "stop"
        return order.read_text() if order.exists() else ""

    def log(self, rank: int) -> Path:
        return self.home / f"node{rank}.log"

    def tell(self, state: str, detail: str = "") -> None:
        write(self.home / "state", json.dumps({"state": state, "detail": detail}))


def send_line(node: "subprocess.Popen[bytes]", line: str) -> None:
    assert node.stdin
    with contextlib.suppress(BrokenPipeError):
        node.stdin.write(line.encode() + b"\n")
        node.stdin.flush()


def info(request: Json) -> Json:
    return {"protocol": 1, "keys": ["hosts", "ssh_options"]}


def check(request: Json) -> Json:
    nodes, hosts = request["resources"]["nodes"], len(set(hosts_of(request)))
    if hosts < nodes:
        refuse(f"the job has {nodes} node(s), but launcher.hosts names {hosts} host(s)")
    if not isinstance(request["options"].get("ssh_options", []), list):
        refuse("launcher.ssh_options must be a list, such as [-p,2222]")
    return {}


def refuse(reason: str) -> None:
    print(reason, file=sys.stderr)
    sys.exit(2)


def submit(request: Json) -> Json:
    answers = []
    for job in request["jobs"]:
        home = Path(tempfile.mkdtemp(prefix=f"{job['index']}-", dir=request["folder"]))
        write(home / "job.json", json.dumps(job))
        Keeper(home, job).tell("waiting", "its hosts are busy")
        # The keeper's output is its lock, so the lock is held for exactly as long as it lives.
        log = try_lock(home / "keeper.log")
        streams: Json = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
        subprocess.Popen(
            [sys.executable, __file__, "keep", home], start_new_session=True, **streams
        )
        answers.append({"index": job["index"], "handle": home.name})
    return {"jobs": answers}


def poll(request: Json) -> Json:
    answers = []
    for job in request["jobs"]:
        home = Path(request["folder"], job["handle"])
        has_keeper = try_lock(home / "keeper.log") is None
        answer = json.loads((home / "state").read_text())
        if not has_keeper and answer["state"] in ("waiting", "running"):
            answer = {"state": "lost", "detail": "the process that held its connections died"}
        answers.append({"index": job["index"], **answer})
    return {"jobs": answers}


def cancel(request: Json) -> Json:
    for job in request["jobs"]:
        write(
            Path(request["folder"], job["handle"], "stop"), "QUIT" if request["at_once"] else "TERM"
        )
    return {}


def main(action: str, *arguments: str) -> None:
    if action == "keep":
        home = Path(arguments[0])
        return Keeper(home, json.loads((home / "job.json").read_text())).run()
    actions = {function.__name__: function for function in (info, check, submit, poll, cancel)}
    json.dump(actions[action](json.load(sys.stdin)), sys.stdout)


if __name__ == "__main__":
    main(*sys.argv[1:])
