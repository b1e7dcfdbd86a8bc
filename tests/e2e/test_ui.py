"""The server of `xrun ui`: who may ask, what is served, and what is not."""

import json
import os
import re
import shlex
import shutil
import signal
import socket

import psutil
import pytest
from harness import wait_until
from web_page import Ui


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
    for what in ("overview", "keys", "runs", "values", "details", "curves", "folder", "pictures"):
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
    for target, kind in (("/api/file", "octet-stream"), ("/api/text", "json")):
        response = ui.ask(target, run="last", path=name)
        assert b"<script>alert(1)</script>" in response.body
        assert response.getheader("Content-Type") == f"application/{kind}"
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
    for target in ("/api/file", "/api/text", "/api/version", "/api/folder"):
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


def test_files_come_whole_or_in_ranges(ui, run_dir):
    content = bytes(range(251)) * 10_000
    (run_dir / "big").write_bytes(content)
    (run_dir / "empty").touch()
    assert ui.ask("/api/file", run="last", path="big").body == content
    assert ui.ask("/api/file", run="last", path="empty").body == b""
    part = ui.ask("/api/file", headers={"Range": "bytes=1000-1999"}, run="last", path="big")
    assert (part.status, part.body) == (206, content[1000:2000])


def test_what_is_saved_is_what_its_command_gives(xrun):
    lines = """printf '{"step": %s, "loss": %s}\\n' 0 $0 2 $1 >$XRUN_METRICS"""
    xrun("run", "-m", "+a=1,2", "+seed=3,5", "--", "sh", "-c", lines, "${a}", "${seed}")
    ui = Ui(xrun, "--port", 0)
    table = {"where": 'a>1 or note="\'; rm"', "sort": "-seed", "column": "loss"}
    table["sweep"] = xrun.runs()[0]["sweep"]
    chart = {"sweep": table["sweep"], "metric": "loss", "group": "a"}
    for fields, format in [*((table, f) for f in ("csv", "markdown", "latex")), (chart, "csv")]:
        words = shlex.split(ui.api("command", format=format, **fields))
        saved = ui.ask("/api/export", format=format, **fields).body.decode()
        assert saved == xrun(*words[1:]).stdout != ""
    assert saved.splitlines()[:3] == [
        "line,step,mean,std,runs",
        "a=1 (n=2),0,1.0,0.0,2",
        f"a=1 (n=2),2,4.0,{2**0.5},2",
    ]
    xrun(*shlex.split(ui.api("command", format="svg", **chart))[1:])
    assert (
        ui.ask("/api/export", format="svg", **chart).body
        == (xrun.folder / "chart.svg").read_bytes()
    )
    assert ui.ask("/api/export", format="svg", metric="loss", run="--help").status == 400


def test_a_metric_that_only_late_runs_have_can_be_chosen(xrun):
    script = """[ $0 = 200 ] && echo '{"late": 1}' >$XRUN_METRICS; true"""
    xrun("run", "-m", "+i=range(201)", "--", "sh", "-c", script, "${i}")
    assert "late" in Ui(xrun, "--port", 0).api("keys", sweep=xrun.show()["sweep"])["metrics"]


def test_curves_go_along_epochs_or_time_and_mark_restarts(xrun):
    script = """
        at() { printf '{"step": %s, "epoch": %s, "time": %s, "y": %s}\\n' $* $1 >>$XRUN_METRICS; }
        [ $TORCHELASTIC_RESTART_COUNT = 1 ] || { at 0 0 0.5; at 5 0 2; exit 1; }
        at 9 1 7
    """
    xrun("run", "launcher.max_restarts=1", "--", "sh", "-c", script)
    ui = Ui(xrun, "--port", 0)
    for x, steps in {"step": [0, 5, 9], "epoch": [0, 0, 1], "time": [0.5, 2, 7]}.items():
        [line] = ui.api("curves", run="last", metric="y", x=x)["lines"]
        assert (line["steps"], line["values"], line["restarts"]) == (steps, [0, 5, 9], steps[2:])
        rows = xrun("plot", "last", "--metric=y", f"--x={x}", "--csv").stdout.splitlines()[1:]
        assert [float(row.split(",")[1]) for row in rows] == steps
    xrun("run", "--", "sh", "-c", """echo '{"y": 1}' >$XRUN_METRICS""")
    assert ui.api("curves", run="last", metric="y", x="time")["remarks"] == [
        "1 run(s) have logged no time with this metric"
    ]


def test_pictures_are_series_by_their_steps(xrun, ui, run_dir):
    names = {
        "steps_#/0.png": ["steps_100/0.png", "steps_200/0.png"],
        "iteration_#_img0.png": ["iteration_100_img0.png", "iteration_200_img0.png"],
        "epoch=#-step=#.png": ["epoch=0-step=100.png", "epoch=1-step=200.png"],
        "epoch0_iter#.png": ["epoch0_iter100.png"],
        "epoch1_iter#.png": ["epoch1_iter100.png"],
    }
    for name in (name for files in names.values() for name in files):
        (run_dir / name).parent.mkdir(exist_ok=True)
        (run_dir / name).touch()
    assert sorted(ui.api("pictures", run="last")["all"]) == sorted(names)


def test_a_list_takes_a_parents_values(xrun):
    xrun("run", "+lr=0.5", "--", "true")
    xrun("run", "--from", "last", "--", "true")
    assert Ui(xrun, "--port", 0).api("runs", column="parent.lr")["rows"][0]["cells"] == [0.5]


def test_values_that_javascript_cannot_hold_come_as_text(xrun):
    line = '{"a": NaN, "b": -Infinity, "c": 0.25}'
    overrides = ["+big=9007199254740993", "+on=true", "+none=null", "+one=1.0"]
    xrun("run", *overrides, "--", "sh", "-c", 'echo "$0" >$XRUN_METRICS', line)
    ui = Ui(xrun, "--port", 0)
    [row] = ui.api("runs", column=["a", "b", "c", "big", "on", "none"])["rows"]
    assert row["cells"] == ["NaN", "-Infinity", 0.25, "9007199254740993", "true", None]
    [details] = ui.api("details", run="last")
    assert dict(details["config"]) == dict(override[1:].split("=") for override in overrides)
    assert ui.api("curves", run="last", metric="a")["lines"][0]["values"] == [None]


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

    [curve] = ui.api("curves", run="last", metric="y", smooth=0.5)["lines"]
    assert len(curve["steps"]) <= 3000
    assert values.items() <= dict(zip(curve["steps"], curve["values"], strict=True)).items()
    zoom = {"from": 12_300, "to": 12_400}
    [zoomed] = ui.api("curves", run="last", metric="y", smooth=0.5, **zoom)["lines"]
    assert zoomed["steps"] == list(range(12_299, 12_402))
    assert zoomed["smoothed"][46] == curve["smoothed"][curve["steps"].index(12_345)] < 2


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
        assert ui.api("curves", run="last/0", metric="loss")["lines"][0]["values"] == values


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
