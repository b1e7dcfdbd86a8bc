"""Launchers from outside: the protocol, and the example that uses ssh."""

import json
import os
import shutil
import subprocess

import pytest
from harness import PYTHON, REPOSITORY, require, wait_until
from slurm_jobs import WORKER, let_workers_finish, marks, reason

# It starts nothing. Each action does what the test has written into the file of that name.
SCRIPTED = """
    #!/bin/sh
    cd "${0%/*}"
    cat >> "$1.requests"
    . "./$1"
"""


class Scripted:
    def __init__(self, xrun):
        self.folder = xrun.write("bin/xrun-launcher-mine", SCRIPTED).parent
        xrun.env["PATH"] = f"{self.folder}:{xrun.env['PATH']}"
        self.answer("info", {"protocol": 1, "keys": ["queue"]})
        self.answer("check", {})
        self.answer("submit", {"jobs": [{"index": 0, "handle": "first"}]})
        self.answer("cancel", {})
        self.job_is("waiting")

    def does(self, action, code):
        (self.folder / "next").write_text(code)
        (self.folder / "next").rename(self.folder / action)

    def answer(self, action, answer):
        self.does(action, f"echo '{json.dumps(answer)}'")

    def job_is(self, state, **more):
        self.answer("poll", {"jobs": [{"index": 0, "state": state, **more}]})

    def requests(self, action):
        file = self.folder / f"{action}.requests"
        return [json.loads(line) for line in file.read_text().splitlines()] if file.exists() else []


@pytest.fixture
def plugin(xrun):
    return Scripted(xrun)


def test_a_plugin_gets_the_documented_requests(xrun, plugin):
    words = ["launcher=mine", "launcher.queue={name:big}", "launcher.nodes=2", "launcher.time=1m"]
    xrun("run", *words, "--detach", "--", "true")
    (run,) = xrun.runs()
    sweep = xrun.root / run["sweep"]
    resources = {"nodes": 2, "min_nodes": 2, "procs_per_node": 1, "gpus_per_node": 0}
    resources |= {"cpus_per_proc": None, "memory": 0, "time": 60, "grace": 30}
    settings = {"resources": resources, "options": {"queue": {"name": "big"}}}
    assert plugin.requests("check") == [{"protocol": 1, **settings}]
    (request,) = plugin.requests("submit")
    (job,) = request.pop("jobs")
    assert request == {"protocol": 1, "folder": str(sweep / "launcher-mine")}
    files = {"spec": str(sweep / "specs/0.json"), "token_file": str(sweep / "token")}
    assert job == {"index": 0, "id": run["id"], "xrun": job["xrun"], **files, **settings}
    assert plugin.requests("poll")[-1]["jobs"] == [job | {"handle": "first"}]

    cancel = xrun.start("cancel", "--kill", "last")
    assert wait_until(lambda: plugin.requests("cancel"), "the order")[0]["at_once"] is True
    plugin.job_is("failed")
    cancel.ends_with(0)
    assert xrun.statuses() == ["cancelled"]


def test_a_plugin_that_cannot_answer_ends_no_job(xrun, plugin):
    xrun("run", "launcher=mine", "--detach", "--", "true")
    for action, fault, told in [
        ("poll", "echo 'the scheduler is down' >&2; exit 1", "the scheduler is down"),
        ("poll", "echo nonsense", "is no JSON object"),
        ("poll", "echo '{}'", "breaks the protocol"),
        ("poll", """echo '{"jobs": [{"index": 0, "state": "done"}]}'""", "'done' is no state"),
        ("poll", """echo '{"jobs": []}'""", ""),
        ("info", "exit 1", "xrun-launcher-mine info exited with status 1"),
    ]:
        plugin.does(action, fault)
        assert told in xrun("ls").stderr
        assert xrun.statuses() == ["queued"]
    plugin.answer("info", {"protocol": 1})
    plugin.job_is("failed", detail="no such image")
    assert xrun.statuses() == ["failed"] and reason(xrun) == "no such image"


@pytest.mark.parametrize(
    ("action", "code", "status", "told"),
    [
        ("info", """echo '{"protocol": 2}'""", 2, "speaks protocol 2"),
        ("info", """echo '{"protocol": 1, "keys": 3}'""", 2, "breaks the protocol"),
        ("check", "echo 'set launcher.queue' >&2; exit 2", 2, "set launcher.queue"),
        ("submit", "echo 'over quota' >&2; exit 1", 1, "over quota"),
        ("submit", """echo '{"jobs": []}'""", 1, "gave it no handle"),
    ],
)
def test_a_plugins_refusal_reaches_the_user(xrun, plugin, action, code, status, told):
    plugin.does(action, code)
    assert told in xrun("run", "launcher=mine", "--", "true", status=status).stderr
    assert xrun.statuses() == ["failed"] if action == "submit" else not xrun.root.exists()


def test_a_plugins_keys_and_name_are_known(xrun, plugin):
    xrun("run", "launcher.queue=big", "--", "true")
    assert "Did you mean 'queue'?" in xrun("run", "launcher.queu=a", "--", "true", status=2).stderr
    assert "Did you mean 'mine'?" in xrun("run", "launcher=mien", "--", "true", status=2).stderr


def test_dry_run_shows_the_request_and_submits_nothing(xrun, plugin):
    shown = xrun("run", "launcher=mine", "+a=1,2", "-m", "--dry-run", "--", "true").stdout
    assert [job["index"] for job in json.loads(shown.split("\n", 1)[1])["jobs"]] == [0, 1]
    assert not plugin.requests("submit") and len(plugin.requests("check")) == 1


def test_xrun_keeps_to_parallel_for_a_plugin(xrun, plugin):
    xrun("run", "launcher=mine", "launcher.parallel=1", "+a=1,2", "-m", "--detach", "--", "true")
    wait_until(lambda: len(plugin.requests("poll")) >= 2, "the driver to have polled")
    assert len(plugin.requests("submit")) == 1
    plugin.answer("submit", {"jobs": [{"index": 1, "state": "failed", "detail": "no room"}]})
    plugin.job_is("succeeded")
    xrun("wait", "last", status=1)
    submitted = [[job["index"] for job in request["jobs"]] for request in plugin.requests("submit")]
    assert submitted == [[0], [1]] and reason(xrun, "last/1") == "no room"


@pytest.fixture
def ssh(xrun, hosts):
    """Runs xrun on host 0 and sshd on hosts 1 and 2. Host 2 does not see the runs."""
    require("sshd", "ssh", "ssh-keygen")
    keys = xrun.private
    for name in ("host", "user"):
        subprocess.run(["ssh-keygen", "-q", "-ted25519", "-N", "", "-f", keys / name], check=True)
    (keys / "known").write_text("* " + (keys / "host.pub").read_text())
    (keys / "ssh_config").write_text(
        f"IdentityFile {keys}/user\nIdentitiesOnly yes\nUserKnownHostsFile {keys}/known\n"
    )
    (keys / "sshd_config").write_text(
        f"HostKey {keys}/host\nAuthorizedKeysFile {keys}/user.pub\nStrictModes no\nPidFile none\n"
        f"PasswordAuthentication no\nSetEnv TEST_MARK={keys} TMPDIR={keys}/tmp\n"
    )
    xrun.root.mkdir()
    sshd = shutil.which("sshd", path=os.environ["PATH"] + ":/usr/sbin")
    own_run_folder = 'mount -t tmpfs none /run && mkdir /run/sshd && exec "$@"'
    servers = []
    for host, hidden in ((1, None), (2, xrun.root)):
        start = ["sh", "-c", own_run_folder, "sh", sshd, "-De", "-f", keys / "sshd_config"]
        servers.append(xrun.start_command([*hosts.on(host, hide=hidden), *start]))
    wait_until(lambda: all("listening" in server.output() for server in servers), "sshd")
    xrun.prefix = hosts.on(0)
    example = REPOSITORY / "examples" / "ssh_launcher"
    xrun.env["PATH"] = f"{example}:{os.path.dirname(PYTHON)}:{xrun.env['PATH']}"
    xrun.write("worker.sh", WORKER)
    yield [
        "launcher=ssh",
        f"launcher.hosts=[{hosts.address(1)},{hosts.address(2)}]",
        f"launcher.ssh_options=[-F,{keys}/ssh_config]",
        "launcher.nodes=2",
    ]
    for server in servers:
        server.terminate()


def test_ssh_runs_a_sweep_on_two_hosts(xrun, ssh):
    program = ["sh", "-c", "echo ${code} $RANK $(hostname); [ $RANK = 0 ] || exit ${code}"]
    xrun("run", *ssh, "+code=0,3", "-m", "--", *program, status=1)
    assert [xrun.log("last/0", rank) for rank in (0, 1)] == ["0 0 host1\n", "0 1 host2\n"]
    assert xrun.statuses() == ["succeeded", "failed"]
    assert reason(xrun, "last/1") == "rank 1 on host2 exited with status 3"
    assert not list((xrun.private / "tmp").iterdir())


def test_ssh_jobs_outlive_the_submitter_and_can_be_cancelled_and_resumed(xrun, ssh):
    xrun("run", *ssh, "--detach", "--", "sh", "worker.sh")
    xrun.wait_for_files("runs/*/0/started.0.0")
    assert xrun.statuses() == ["running"]
    xrun("cancel", "last")
    assert xrun.statuses() == ["cancelled"] and marks(xrun, "saved") == ["0.0"]
    assert not xrun.processes("worker.sh")
    let_workers_finish(xrun)
    xrun("resume", "last")
    assert xrun.runs()[0]["attempts"] == 2


def test_ssh_nodes_stop_when_their_connections_end(xrun, ssh):
    xrun("run", *ssh, "--detach", "--", "sh", "worker.sh")
    xrun.wait_for_files("runs/*/0/started.0.0")
    (keeper,) = xrun.processes("keep")
    keeper.kill()
    xrun("wait", "last", status=1)
    assert xrun.statuses() == ["lost"]
    wait_until(lambda: not xrun.processes("worker.sh"), "the ranks to stop")


def test_ssh_says_what_is_wrong_with_its_hosts(xrun, ssh, hosts):
    too_many = xrun("run", *ssh, "launcher.nodes=3", "--", "true", status=2)
    assert "launcher.hosts names 2 host(s)" in too_many.stderr
    no_sshd = f"launcher.hosts=[{hosts.address(1)},{hosts.address(3)}]"
    xrun("run", *ssh, no_sshd, "--", "true", status=1)
    assert reason(xrun).startswith(hosts.address(3)) and "Connection refused" in reason(xrun)
