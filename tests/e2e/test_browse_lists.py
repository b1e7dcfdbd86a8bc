"""xrun ls and xrun sql."""

import csv
import io
import json
import signal
import statistics

import pytest
from browsing import listed, on_terminal, sweep
from harness import XRUN, Xrun, json_lines, wait_until


@pytest.fixture(scope="module")
def grid(tmp_path_factory):
    """Two sweeps, which the tests only read."""
    xrun = Xrun(tmp_path_factory.mktemp("grid"), tmp_path_factory.mktemp("x"))
    sweep(xrun, "+score=nan,0,95", "+opt.lr=0.5", "+same=1", "+sizes=[1,2]", status=1)
    sweep(xrun, "+score=80,91", "+opt.lr=0.1,0.01", "+same=1", "+sizes=[1,2]")
    xrun("tag", "last/3", "best")
    yield xrun
    xrun.close()


def test_ls_shows_what_differs_and_the_main_metrics(grid):
    header, *rows = [line.split() for line in grid("ls").stdout.splitlines()]
    assert header == ["id", "run", "status", "opt.lr", "score", "val/accuracy", "tags"]
    assert [row[4] for row in rows] == ["80", "80", "91", "91", "nan", "0", "95"]
    assert rows[3][2:] == ["succeeded", "0.01", "91", "0.91", "best"]
    assert "score" not in grid("ls", "--where", "score=80").stdout


def test_ls_filters_sorts_and_limits(grid):
    def scores(*options):
        return listed(grid, "score", *options)

    assert scores("--where", "lr<0.05 and val/accuracy>0.9 and status=succeeded") == [91]
    assert scores("--where", "not (status=succeeded or max(loss)<9)") == [0]
    assert scores("--sweep", "last", "--sort", "lr,-score") == [91, 80, 91, 80]
    assert scores("--sort", "-val/accuracy") == [95, 91, 91, 80, 80, 0, "NaN"]
    assert scores("--sort", "val/accuracy") == [0, 80, 80, 91, 91, 95, "NaN"]
    for limit in range(4):
        assert (
            listed(grid, "opt.lr", "--sort", "-score", "--limit", limit) == [0.5, 0.1, 0.01][:limit]
        )
    assert "2 of 7 runs" in grid("ls", "--limit", 2).stderr
    assert "no run matches" in grid("ls", "--where", "lr>1").stderr


@pytest.mark.parametrize("option", ["--sort", "--columns", "--group-by"])
def test_a_misspelt_key_gets_a_suggestion(grid, option):
    assert "Did you mean 'val/accuracy'?" in grid("ls", option, "val/acuracy", status=2).stderr


@pytest.mark.parametrize("options", [["--limit", "-1"], ["--json", "--csv"], ["--sweep", "none"]])
def test_bad_options_are_refused(grid, options):
    assert grid("ls", *options, status=2).stdout == ""


def test_groups_have_mean_and_deviation_and_nan_ranks_last(grid):
    options = ["ls", "--group-by", "lr", "--sort", "-val/accuracy"]
    groups = json_lines(grid(*options, "--json").stdout)
    assert [(group["opt.lr"], group["runs"]) for group in groups] == [(0.01, 2), (0.1, 2), (0.5, 2)]
    assert groups[0]["mean(val/accuracy)"] == pytest.approx(0.855)
    assert groups[0]["std(val/accuracy)"] == pytest.approx(statistics.stdev([0.8, 0.91]))
    assert groups[2]["mean(val/accuracy)"] == "NaN"
    assert "0.855 ± 0.078" in grid(*options).stdout


def test_ls_fits_the_terminal_and_colour_follows_it(grid):
    lines = on_terminal(grid, "ls", columns=50, rows=8).splitlines()
    assert lines[0].split() == ["id", "status", "opt.lr", "val/accuracy"]
    assert max(map(len, lines)) <= 50
    assert lines[5:] == ["xrun: also different: score", "xrun: 4 of 7 runs; --limit shows more"]
    assert "\033[32msucceeded" in on_terminal(grid, "ls", env={"NO_COLOR": ""})
    assert "\033" not in on_terminal(grid, "ls") + grid("ls").stdout


def test_infinite_metrics_stay_numbers_in_sql_and_in_lists(xrun):
    line = '{"up": Infinity, "down": -Infinity}'
    xrun("run", "--", "sh", "-c", 'echo "$0" >$XRUN_METRICS', line)
    answer = xrun("sql", "--csv", "SELECT key FROM metrics WHERE abs(last) > 1e308 ORDER BY min")
    assert answer.stdout.split() == ["key", "down", "up"]
    assert xrun.runs()[0]["metrics"] == {"down": "-Infinity", "up": "Infinity"}


def test_a_config_group_goes_by_its_name(xrun):
    xrun.write("conf/config.yaml", "defaults: [{model: a}, _self_]\nlr: 1\nadam:\n  lr: ${lr}\n")
    for size, name in enumerate("ab"):
        others = "".join(f"key{i}: {size}\n" for i in range(12))
        xrun.write(f"conf/model/{name}.yaml", f"hidden: [{size}]\n{others}name: {name}\n")
    xrun("run", "-m", "model=a,b", "lr=1,2", "--", "true")
    header, *_, remark = on_terminal(xrun, "ls", "last", columns=50).splitlines()
    assert header.split() == ["id", "status", "lr", "model.name"]
    assert remark == "xrun: also different: adam.lr and 13 more"
    assert listed(xrun, "index", "--where", "model=b") == [2, 3]
    assert xrun("ls", "--group-by", "model", "--csv").stdout == "model.name,runs\na,2\nb,2\n"
    assert "is one run" in xrun("ls", "--sweep", "last/0", status=2).stderr


def test_users_text_stays_text(xrun):
    formulas = ["=1+1", "+1", "-x", "@x", " =1"]
    others = ['a,"b"\nc', "a;=1", "\033[2J\x9b\x07"]
    config = {f"k{i}": text for i, text in enumerate(formulas + others)} | {"=key": -1.5}
    xrun.write("conf/config.yaml", json.dumps(config))
    sweep(xrun, score="1")
    xrun("tag", "last", "--note", others[-1])
    columns = ["--columns", ",".join(config)]

    text = xrun("ls", "--csv", *columns).stdout
    header, row = csv.reader(io.StringIO(text))
    assert row == [f"'{formula}" for formula in formulas] + others + ["-1.5"]
    assert header[-1] == "'=key"
    assert '"a;=1"' in text
    assert json_lines(xrun("ls", "--json", *columns).stdout) == [config]
    for command in (
        ["ls", *columns],
        ["show", "last"],
        ["tag", "last"],
        ["sql", "SELECT * FROM params"],
    ):
        assert xrun(*command).stdout.replace("\n", "").isprintable()


def test_watch_shows_new_runs_until_it_is_interrupted(xrun):
    watch = xrun.start("ls", "--watch")
    sweep(xrun, "+score=77")
    wait_until(lambda: "succeeded  0.77" in watch.output(), "the run to be listed")
    watch.send_signal(signal.SIGINT)
    watch.ends_with(130)


def test_watch_waits_for_a_metric_that_is_yet_to_come(xrun):
    script = """until [ -e go ]; do sleep 0.05; done; echo '{"gain": 77}' >> "$XRUN_METRICS" """
    xrun("run", "--detach", "--", "sh", "-c", script)
    watch = xrun.start("ls", "--watch", "--sort=-gain", "--where", "gain>1")
    wait_until(lambda: "so far" in watch.output(), "a notice")
    xrun.write("go", "")
    wait_until(lambda: "succeeded  77" in watch.output(), "the metric")
    assert "Did you mean 'gain'" in xrun("ls", "--watch", "--sort=gian", status=2).stderr


def test_watch_ends_with_its_reader(grid):
    grid.start_command(["sh", "-c", '"$0" ls --watch | head -n 1', XRUN]).ends_with(0)


def test_within_a_sweep_a_name_means_that_sweeps_key(xrun):
    first = sweep(xrun, "+score=1", "+opt.lr=0.1,0.01").name
    xrun("run", "+lr=0.5", "+loss=ce", "--", "true")
    assert listed(xrun, "opt.lr", first, "--where", "lr<0.05 and loss=1") == [0.01]
    assert listed(xrun, "loss", first) == [1, 1]
    assert listed(xrun, "val/accuracy", "last") == [None]


def test_a_long_note_is_cut_to_the_terminal(xrun):
    sweep(xrun, "+score=1")
    xrun("tag", "last", "--note", "long " * 40)
    assert max(map(len, on_terminal(xrun, "ls", "--columns", "id,note").splitlines())) == 80


def test_a_key_with_brackets_is_among_the_params(xrun):
    xrun.write("conf/config.yaml", "'w[0]': 1\nl: [{a: 2}]")
    xrun("run", "--", "true")
    rows = json_lines(xrun("sql", "--json", "SELECT key FROM params ORDER BY key").stdout)
    assert rows == [{"key": "l"}, {"key": "w[0]"}]


def test_an_empty_root_says_how_to_start_and_is_not_made(xrun):
    result = xrun("ls", "--where", "lr<1")
    assert (result.stdout, "'xrun train'" in result.stderr) == ("", True)
    assert not xrun.root.exists()


def test_output_that_cannot_be_written_is_an_error(grid):
    process = grid.start_command(["sh", "-c", '"$0" ls --csv > /dev/full', XRUN])
    assert "No space left" in process.ends_with(1)


def test_sql_reads_the_documented_views(grid):
    def select(statement):
        return [list(row.values()) for row in json_lines(grid("sql", "--json", statement).stdout)]

    assert select("SELECT count(*), sum(runs) FROM sweeps") == [[2, 7]]
    assert select("SELECT count(*) FROM runs") == [[7]]
    assert select("SELECT idx, exit_code FROM runs WHERE failure LIKE '%status 1%'") == [[1, 1]]
    assert select("SELECT key, value FROM params JOIN tags USING (run) ORDER BY key") == [
        ["opt.lr", 0.01],
        ["same", 1],
        ["score", 91],
        ["sizes", "[1,2]"],
    ]
    assert select(
        "SELECT last, min, max, last_step FROM runs JOIN metrics USING (run) "
        "WHERE key = 'val/accuracy' AND config ->> '$.opt.lr' = 0.5 ORDER BY idx"
    ) == [[None, 0.99, 0.99, 1], [0, 0, 0.99, 1], [0.95, 0.95, 0.99, 1]]


@pytest.mark.parametrize(
    "statement",
    [
        "DELETE FROM run_rows",
        "DROP VIEW runs",
        "SELECT 1; DELETE FROM sweep_rows",
        "SELECT 1; SELECT 2",
        "ATTACH 'made.db' AS other",
        "VACUUM INTO 'made.db'",
        "PRAGMA user_version = 5",
        "SELECT * FROM run_rows",
        "SELEKT 1",
        "",
    ],
)
def test_sql_takes_nothing_but_one_select_of_the_views(grid, statement):
    before = (grid.root / "xrun.db").read_bytes()
    assert grid("sql", statement, status=2).stdout == ""
    assert (grid.root / "xrun.db").read_bytes() == before
    assert not (grid.folder / "made.db").exists()
