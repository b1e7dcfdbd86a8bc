"""xrun show, logs, diff, plot, tag and rm."""

import re
import shlex
import shutil
import subprocess
from xml.etree import ElementTree

from browsing import PROGRAM, listed, on_terminal, sweep
from harness import require, wait_until

WAITS = "echo early; touch up; while [ ! -e stop ]; do sleep 0.05; done; echo late"


def git(xrun, *words):
    require("git")
    command = ["git", "-c", "user.name=test", "-c", "user.email=test@localhost", *words]
    return subprocess.check_output(command, cwd=xrun.folder, text=True).strip()


def commit(xrun, text):
    git(xrun, "init", "-q")
    xrun.write("model.py", text)
    xrun.write("job.sh", PROGRAM)
    git(xrun, "add", "model.py", "job.sh")
    git(xrun, "commit", "-qm", "change")
    return git(xrun, "rev-parse", "HEAD")


def test_show_tells_why_a_run_failed_and_how_to_repeat_it(xrun):
    head = commit(xrun, "depth = 1\n")
    xrun.write("model.py", "depth = 2\n")
    folder = sweep(xrun, "+score=0", "+model.width=8", "launcher.max_restarts=1", status=1)
    xrun.write(folder / "0/checkpoints/last.pt", "x" * 2500)
    xrun.write(folder / "0/lightning_logs/version_0/checkpoints/epoch=1.ckpt", "x")

    text = xrun("show", "last").stdout
    run = xrun.show()
    assert (run["commit"], run["hosts"]) == (head, [run["ranks"][0]["host"]])
    for pattern in [
        r"model:\n +width: 8\n",
        r"status +failed\n",
        rf"code +{head[:12]} with uncommitted changes\n",
        rf"xrun +{xrun('--version').stdout.split()[1]}\n",
        r"val/accuracy +0 +1 +0 at 1 +0.99 at 0\n",
        r"2.4 KiB +\S+/checkpoints/last.pt\n1 B +\S+/epoch=1.ckpt\n",
        r"attempt .*\n0 .*status 1\n1 .*status 1\n",
        rf"rank +host +exit\n0 +{run['hosts'][0]} +1\n",
        r"first cause\nrank 0 .*status 1\n +\| score 0\n",
    ]:
        assert re.search(pattern, text), f"{pattern} in\n{text}"

    xrun.write("mended", "")
    xrun(*shlex.split(re.search(r"repeat +xrun (.*)", text)[1]))
    assert (xrun.show()["status"], xrun.show()["config"]) == ("succeeded", run["config"])


def test_logs_follows_a_run_to_its_end(xrun):
    job = xrun.start("run", "--", "sh", "-c", WAITS)
    xrun.wait_for_files("up")
    logs = xrun.start("logs", "-f", "last")
    wait_until(lambda: "early" in logs.output(), "the first line")
    xrun.write("stop", "")
    assert logs.ends_with(0) == "early\nlate\n"
    job.ends_with(0)
    assert "ranks 0 to 0" in xrun("logs", "last", "--rank", 1, status=2).stderr


def test_diff_compares_config_metrics_and_code(xrun):
    commit(xrun, "depth = 1\nwidth = 1\n")
    xrun.write("model.py", "depth = 2\nwidth = 1\n")
    old = sweep(xrun, "+score=5,6", "+same=1", "+kind=1", "+old=null").name
    commit(xrun, "depth = 2\nwidth = 3\n")
    xrun.write("extra.py", "new = True\n")
    sweep(xrun, "+score=75", "+same=1", "+kind='1'")
    untouched = {
        path: path.read_bytes() for path in xrun.folder.glob(".git/**/*") if path.is_file()
    }

    text = xrun("diff", f"{old}/0", "last").stdout
    assert re.search(r'config\nkind +1 +"1"\nold +null +\(no such key\)\nscore +5 +75\n', text)
    assert re.search(r"val/accuracy +0.5 +0.75 +\+0.25\n", text)
    assert " depth = 2\n-width = 1\n+width = 3\n" in text
    assert "+new = True\n" in text
    assert untouched == {p: p.read_bytes() for p in xrun.folder.glob(".git/**/*") if p.is_file()}
    assert "the code is the same" in xrun("diff", f"{old}/0", f"{old}/1").stdout
    assert "is a sweep of 2 jobs" in xrun("diff", old, "last", status=2).stderr

    (store,) = xrun.root.glob(".code-*")
    shutil.rmtree(store)
    assert " depth = 2\n-width = 1\n+width = 3\n" in xrun("diff", f"{old}/0", "last").stdout
    shutil.rmtree(xrun.folder / ".git")
    text = xrun("diff", f"{old}/0", "last").stdout
    assert "git cannot rebuild both" in text
    assert "-depth = 1\n+depth = 2\n" in text


def test_plot_draws_on_the_terminal_and_as_svg(xrun):
    sweep(xrun, "+score=1,5", "+name='<a&b>','</svg>'")
    lines = on_terminal(xrun, "plot", "last/0", "last/2", columns=60).splitlines()
    assert lines[0] == "val/accuracy"
    assert max(map(len, lines)) <= 60
    assert re.fullmatch(r" +a \w+ score=1  last 0.1", lines[-2])
    ends = {line[-1]: row for row, line in enumerate(lines[1:-4]) if len(line) == 60}
    assert ends["b"] < ends["a"] == len(lines) - 6

    xrun("plot", "last", "--metric", "loss", "--log", "-o", "loss.svg")
    picture = ElementTree.parse(xrun.folder / "loss.svg")
    assert len(picture.findall(".//{*}polyline")) == 4
    assert sum("name=</svg>" in text.text for text in picture.findall("{*}text")) == 2
    assert "Did you mean 'loss'?" in xrun("plot", "last", "--metric", "los", status=2).stderr
    assert ".svg" in xrun("plot", "last", "-o", "job.sh", status=2).stderr


def test_plot_keeps_a_spike_of_one_step(xrun):
    lines = (f'{{"step": {i}, "loss": {900 if i == 12345 else i % 2}}}\n' for i in range(30000))
    xrun.write("lines", "".join(lines))
    xrun("run", "--", "sh", "-c", "cat lines >> $XRUN_METRICS")
    top = xrun("plot", "last").stdout.splitlines()[1]
    assert re.fullmatch(r" +│ {38,40}[\u2801-\u28ff]", top)


def test_tags_and_notes_are_added_and_removed(xrun):
    sweep(xrun, "+score=1,2")
    xrun("tag", "last", "paper", "old")
    xrun("tag", "last/1", "best", "--remove", "old", "--note", "use this, it's 'good'")
    assert listed(xrun, "tags") == ["old,paper", "best,paper"]
    assert listed(xrun, "index", "--where", "note~good and tags!=old") == [1]
    xrun("tag", "last/1", "--note", "")
    assert listed(xrun, "note") == [None, None]
    assert "one word" in xrun("tag", "last", "a,b", status=2).stderr


def test_rm_asks_first(xrun):
    kept = sweep(xrun, "+score=1")
    gone = sweep(xrun, "+score=2,3")
    for answer in ("", "\n", "no\n"):
        assert gone.name in xrun("rm", "last", input=answer, status=1).stderr
    assert len(xrun.runs()) == 3
    xrun("rm", "last", input="y\n")
    assert not gone.exists()
    assert listed(xrun, "sweep") == [kept.name]


def test_a_removed_job_stays_removed(xrun):
    folder = sweep(xrun, "+score=0,1", "+seed=0,1", status=1)
    xrun("rm", "--yes", "last/0", "last/2")
    xrun.write("mended", "")
    xrun("resume", "last")
    xrun("wait", "last")
    xrun("reindex")
    assert [path.name for path in xrun.job_dirs()] == ["1", "3"]
    assert [(run["index"], run["status"]) for run in xrun.runs()] == [
        (1, "succeeded"),
        (3, "succeeded"),
    ]
    assert "has no job 0" in xrun("resume", "last/0", status=2).stderr
    xrun("rm", "--yes", "last/1", "last/3")
    assert not folder.exists()


def test_rm_refuses_a_live_run_and_then_deletes_nothing(xrun):
    ended = sweep(xrun, "+score=1")
    job = xrun.start("run", "-m", "+first=exit,echo", "--", "sh", "-c", "${first} 0; " + WAITS)
    wait_until(lambda: listed(xrun, "status")[:2] == ["succeeded", "running"], "one job to end")
    assert "xrun cancel" in xrun("rm", "--yes", ended.name, "last", status=1).stderr
    assert "xrun cancel" in xrun("rm", "--yes", "last/1", status=1).stderr
    assert "still going on" in xrun("rm", "--yes", "last/0", status=1).stderr
    assert len(xrun.job_dirs()) == 3
    xrun.write("stop", "")
    job.ends_with(0)


def test_rm_deletes_nothing_outside_the_root(xrun):
    folder = sweep(xrun, "+score=1,2,3")
    outside = xrun.folder / "outside"
    precious = xrun.write("outside/data/file", "precious")
    (folder / "0/data").symlink_to(precious.parent)
    (folder / "1").rename(outside / "1")
    (folder / "1").symlink_to(outside / "1")
    shutil.copytree(folder, outside / "sweep", symlinks=True)
    (xrun.root / "linked").symlink_to(outside / "sweep")
    before = sorted(outside.rglob("*"))

    for name in (outside, "..", "../outside", "/", ""):
        xrun("rm", "--yes", name, status=2)
    assert "leads out of the root" in xrun("rm", "--yes", "linked/2", status=1).stderr
    xrun("rm", "--yes", "linked", f"{folder.name}/0", f"{folder.name}/1")
    assert sorted(outside.rglob("*")) == before
    assert listed(xrun, "run") == [f"{folder.name}/2"]


def test_a_path_names_only_what_lies_there(xrun):
    folder = sweep(xrun, "+score=1,2")
    shutil.copytree(folder, xrun.folder / "backup" / folder.name)
    for path in (f"backup/{folder.name}", f"backup/{folder.name}/1", f"/nowhere/{folder.name}"):
        assert "give --root" in xrun("rm", path, "--yes", status=2).stderr
    xrun("rm", f"runs/{folder.name}/1/", "--yes")
    assert listed(xrun, "index") == [0]


def test_a_few_characters_name_nothing(xrun):
    folder = sweep(xrun, "+score=1")
    [run] = xrun.runs()
    for name in ("0", folder.name[-3:], run["id"][:3]):
        assert "at least 4 characters" in xrun("rm", name, "--yes", status=2).stderr
    assert xrun.show(run["id"][:4])["id"] == xrun.show(folder.name[-6:])["id"] == run["id"]


def test_diff_tells_numbers_in_a_list_from_text(xrun):
    sweep(xrun, "+score=1", "+l=[1,2],['1','2'],['1,2'],[nan]")
    assert listed(xrun, "l") == ["[1,2]", "['1','2']", r"[1\,2]", "[NaN]"]
    assert "['1','2']" in xrun("diff", "last/0", "last/1").stdout
