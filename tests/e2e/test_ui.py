"""The server of `xrun ui`: who may ask, what is served, and what is not."""

import http.client
import json
import os
import re
import shutil
import signal
import socket
from urllib.parse import urlencode

import psutil
import pytest
from harness import wait_until


class Ui:
    def __init__(self, xrun, *args, env=None):
        self.process = xrun.start("ui", *args, env=env)
        pattern = r"http://127\.0\.0\.1:(\d+)/\?token=(\w+)(.*)\n"
        wait_until(
            lambda: self.process.poll() is not None or "Ctrl-C" in self.process.output(), "the URL"
        )
        url = re.search(pattern, self.process.output())
        assert url, self.process.output()
        self.port, self.token, self.place = int(url[1]), url[2], url[3]

    def ask(self, target, method="GET", headers=None, **fields):
        """The response, with its `body` read. A field that is None is left out."""
        given = {k: v for k, v in ({"token": self.token} | fields).items() if v is not None}
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)
        connection.request(method, f"{target}?{urlencode(given, doseq=True)}", None, headers or {})
        response = connection.getresponse()
        response.body = response.read()
        connection.close()
        return response

    def api(self, what, **fields):
        response = self.ask(f"/api/{what}", **fields)
        assert response.status == 200, response.body
        return json.loads(response.body, parse_constant=pytest.fail)


@pytest.fixture
def run_dir(xrun):
    xrun("run", "+lr=0.1", "--", "echo", "hello")
    return xrun.job_dirs()[0]


@pytest.fixture
def ui(xrun, run_dir):
    return Ui(xrun, "--port", 0)


def test_it_listens_on_loopback_alone_until_it_is_interrupted(ui):
    sockets = psutil.Process(ui.process.pid).net_connections("inet")
    assert [tuple(each.laddr) for each in sockets] == [("127.0.0.1", ui.port)]
    ui.process.send_signal(signal.SIGINT)
    ui.process.ends_with(130)


def test_every_request_needs_the_token(xrun, ui):
    other = Ui(xrun, "--port", 0).token
    assert len(ui.token) == 32
    for target in ("/", "/api/overview", "/api/runs", "/api/file", "/missing"):
        for token in (None, "", ui.token[:-1], ui.token + "0", other):
            response = ui.ask(target, token=token, run="last", path="config.yaml")
            assert (response.status, b"whole URL" in response.body) == (401, True)


def test_the_host_must_be_loopback_on_any_port(ui):
    def status(host):
        return ui.ask("/", headers={"Host": host}).status

    for host in ("localhost:9999", "127.0.0.1:1", "[::1]:8000", "[::1]", "LocalHost"):
        assert status(host) == 200, host
    for host in ("site.example", "localhost.example:80", "127.0.0.1.example", "localhost:x", ""):
        assert status(host) == 403, host


def test_it_only_reads(xrun, ui):
    def files():
        return {path: path.read_bytes() for path in xrun.root.glob("*/**/*") if path.is_file()}

    before = files()
    for method in ("POST", "PUT", "DELETE", "PATCH"):
        assert ui.ask("/api/file", method, run="last", path="config.yaml").status == 405
    for what in ("overview", "keys", "runs", "values", "details", "curves", "folder"):
        ui.api(what, run="last")
    assert files() == before


def test_the_page_may_run_only_its_own_script(ui):
    response = ui.ask("/")
    policy = response.getheader("Content-Security-Policy")
    assert "default-src 'none'" in policy
    assert re.search(r"script-src 'sha256-[^' ]+';", policy)
    assert "unsafe" not in policy
    assert response.getheader("Referrer-Policy") == "no-referrer"


@pytest.mark.parametrize("name", ["page.html", "picture.svg", "script.js"])
def test_a_users_file_is_never_a_document(ui, run_dir, name):
    (run_dir / name).write_text("<script>alert(1)</script>")
    for target in ("/api/file", "/api/tail"):
        response = ui.ask(target, run="last", path=name)
        assert response.body == b"<script>alert(1)</script>"
        assert response.getheader("Content-Type") == "application/octet-stream"
        assert response.getheader("X-Content-Type-Options") == "nosniff"
        assert "sandbox" in response.getheader("Content-Security-Policy")


def test_no_file_outside_the_runs_directory_is_served(xrun, ui, run_dir):
    private = xrun.write("outside/private.txt", "private")
    neighbour = xrun.write(f"{run_dir}-more/private.txt", "private")
    (run_dir / "file-link").symlink_to(private)
    (run_dir / "folder-link").symlink_to(private.parent)
    (run_dir / "near-link").symlink_to(neighbour)
    (run_dir / "loop").symlink_to("loop")
    (run_dir / "inner-link").symlink_to("logs/../config.yaml")
    os.mkfifo(run_dir / "pipe")

    refused = ["file-link", "near-link", "loop", "pipe", "folder-link", "folder-link/private.txt"]
    refused += ["..", "../sweep.json", "logs/../../sweep.json", str(private), "config.yaml\0"]
    for target in ("/api/file", "/api/tail", "/api/folder"):
        for path in refused:
            assert ui.ask(target, run="last", path=path).status == 404, (target, path)
    assert ui.ask("/api/file", run="last", path="inner-link").body == b"lr: 0.1\n"
    kinds = {entry["name"]: entry["kind"] for entry in ui.api("folder", run="last")["entries"]}
    assert (kinds["logs"], kinds["inner-link"]) == ("folder", "file")
    assert {kinds[name] for name in refused[:5]} == {"other"}

    moved = run_dir.rename(private.parent / "moved")
    run_dir.symlink_to(moved)
    assert ui.ask("/api/file", run="last", path="config.yaml").status == 404


def test_a_root_that_is_a_link_is_served(xrun, run_dir):
    (xrun.folder / "link").symlink_to(xrun.root)
    ui = Ui(xrun, "--port", 0, "--root", "link")
    assert ui.ask("/api/file", run="last", path="logs/rank0.log").body == b"hello\n"


def test_files_come_whole_in_ranges_or_by_their_tail(ui, run_dir):
    content = bytes(range(251)) * 10_000
    (run_dir / "big").write_bytes(content)
    (run_dir / "empty").touch()
    assert ui.ask("/api/file", run="last", path="big").body == content
    assert ui.ask("/api/file", run="last", path="empty").body == b""
    part = ui.ask("/api/file", headers={"Range": "bytes=1000-1999"}, run="last", path="big")
    assert (part.status, part.body) == (206, content[1000:2000])

    size = len(content)
    for known, start in [
        (0, size - 100),
        (size - 5, size - 5),
        (size, size),
        (size + 1, size - 100),
    ]:
        tail = ui.ask("/api/tail", run="last", path="big", limit=100, **{"from": known})
        assert (int(tail.getheader("X-Offset")), tail.body) == (start, content[start:])


def test_values_that_javascript_cannot_hold_come_as_text(xrun):
    line = '{"a": NaN, "b": -Infinity, "c": 0.25}'
    overrides = ["+big=9007199254740993", "+on=true", "+none=null", "+one=1.0"]
    xrun("run", *overrides, "--", "sh", "-c", 'echo "$0" >$XRUN_METRICS', line)
    ui = Ui(xrun, "--port", 0)
    [row] = ui.api("runs", column=["a", "b", "c", "big", "on", "none"])["rows"]
    assert row["cells"] == ["NaN", "-Infinity", 0.25, "9007199254740993", "true", None]
    [details] = ui.api("details", run="last")
    assert dict(details["config"]) == dict(override[1:].split("=") for override in overrides)
    assert ui.api("curves", run="last", metric="a")[0]["values"] == [None]


def test_a_sweep_is_shown_by_what_was_swept_and_not_by_what_follows(xrun):
    xrun.write("conf/config.yaml", "defaults: [{opt: a}, {preset: x}, _self_]\nlr: 1\n")
    xrun.write("conf/opt/a.yaml", "beta: 1\nlr: ${lr}\nname: a\n")
    xrun.write("conf/opt/b.yaml", "beta: 2\neps: 3\nlr: ${lr}\nname: b\n")
    for name in "xy":
        xrun.write(f"conf/preset/{name}.yaml", f"# @package _global_\ndepth: {name}\n")
    xrun("run", "-m", "opt=a,b", "lr=1,2,3", "--", "true")
    xrun("run", "-m", "preset=x,y", "lr=1,2", "--", "true")
    ui = Ui(xrun, "--port", 0)
    names = [sweep["name"] for sweep in ui.api("overview")["sweeps"]]
    varying = [ui.api("keys", sweep=name)["varying"] for name in names]
    assert varying == [["lr", "depth", "opt.lr"], ["opt.name", "lr"]]
    columns = ui.api("runs", sweep=names[1], sort="-opt.beta")["columns"]
    assert columns == ["opt.name", "lr", "opt.beta", "duration"]


def test_a_long_curve_is_thinned_and_a_zoom_brings_its_points_back(xrun):
    values = {12_345: 100, 40_001: -100}
    lines = (json.dumps({"step": i, "y": values.get(i, i % 2)}) + "\n" for i in range(60_000))
    xrun.write("lines", "".join(lines))
    xrun("run", "--", "sh", "-c", "cat lines >$XRUN_METRICS")
    ui = Ui(xrun, "--port", 0)

    [curve] = ui.api("curves", run="last", metric="y")
    assert len(curve["steps"]) <= 3000
    assert values.items() <= dict(zip(curve["steps"], curve["values"], strict=True)).items()
    assert sorted(curve["means"]["values"])[1:-1] == [0.5] * 1498
    [zoomed] = ui.api("curves", run="last", metric="y", **{"from": 100, "to": 200})
    assert zoomed["steps"] == list(range(99, 202))
    assert "means" not in zoomed


@pytest.mark.parametrize(
    ("target", "fields", "status", "words"),
    [
        ("/api/runs", {"where": "lr <"}, 400, "expected a value"),
        ("/api/runs", {"sort": "statis"}, 400, "Did you mean 'status'"),
        ("/api/runs", {"offset": "-1"}, 400, "'offset' must be a whole number"),
        ("/api/details", {"run": "nothing/0"}, 404, "nothing"),
        ("/api/file", {"path": "config.yaml"}, 400, "must name one run"),
        ("/elsewhere", {}, 404, "/elsewhere"),
    ],
)
def test_a_bad_request_is_explained(ui, target, fields, status, words):
    response = ui.ask(target, **fields)
    assert (response.status, response.getheader("Content-Type")[:10]) == (status, "text/plain")
    assert words in response.body.decode()


def test_an_answer_has_all_that_was_written_before_the_request(xrun, ui):
    for tag in ("first", "second", "third"):
        xrun("tag", "last", tag)
        assert tag in ui.api("runs")["rows"][0]["tags"]


def test_a_run_whose_spec_is_damaged_is_still_compared(ui, run_dir):
    (run_dir.parent / "specs/0.json").write_text("x")
    assert ui.api("details", run="last/0")[0]["world_size"] == 1


def test_a_curve_follows_a_file_that_is_written_anew(ui, run_dir):
    for values in ([1, 2, 3], [5]):
        lines = [json.dumps({"loss": value}) + "\n" for value in values]
        (run_dir / "metrics.jsonl").write_text("".join(lines))
        assert ui.api("curves", run="last/0", metric="loss")[0]["values"] == values


def test_sweeps_are_listed_searched_and_dropped_when_removed(xrun, ui, run_dir):
    xrun("run", "-m", "+code=0,0,1", "--", "sh", "-c", "exit ${code}", status=1)
    assert ui.api("overview")["runs"] == 4
    overview = ui.api("overview", limit=1)
    [newest] = overview["sweeps"]
    assert overview["more"]
    assert newest["command"] == "xrun run -m +code=0,0,1 -- sh -c 'exit ${code}'"
    assert newest["counts"] == {"succeeded": 2, "failed": 1, "stopped": 0, "live": 0}
    [older] = ui.api("overview", search="hello")["sweeps"]
    assert older["name"] == run_dir.parent.name

    shutil.rmtree(run_dir.parent)
    assert ui.api("overview")["total"] == 1
    picked = [f"{older['name']}/0", f"{newest['name']}/2"]
    assert [run["name"] for run in ui.api("details", run=picked)] == picked[1:]


def test_a_port_in_use_is_an_error_unless_it_is_the_default(xrun, ui):
    assert "--port 0" in xrun("ui", "--port", ui.port, status=1).stderr
    assert "0 to 65535" in xrun("ui", "--port", 70000, status=2).stderr
    first, second = Ui(xrun), Ui(xrun)
    assert first.port != second.port
    assert second.ask("/").status == 200


def test_it_opens_at_a_run_and_tells_how_to_forward_the_port(xrun, run_dir):
    sweep = run_dir.parent.name
    ui = Ui(xrun, "last/0", "--port", 0, env={"SSH_CONNECTION": "set"})
    assert ui.place == f"#sweep={sweep}&run={sweep}/0"
    hint = f"ssh -N -L {ui.port}:127.0.0.1:{ui.port} {socket.gethostname()}"
    wait_until(lambda: hint in ui.process.output(), "the hint")
    xrun("ui", "nothing", status=2)
