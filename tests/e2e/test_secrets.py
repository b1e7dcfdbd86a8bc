"""A secret reaches the program, and nothing that others can read."""

import json
import os

import pytest
from checkout import commit, readable_by_others
from harness import PYTHON

SECRET = "s3cr3t4f9c0a7be1d2"
KEEP = ("--", "sh", "-c", 'echo "$*$HF_TOKEN" >> seen; ! mkdir "$XRUN_OUTPUT_DIR/tried"', "sh")


@pytest.fixture(autouse=True)
def usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


def assert_hidden(xrun, *results):
    looks = [("ls",), ("ls", "--json"), ("show", "last/0"), ("show", "last/0", "--json")]
    looks += [("diff", "last/0", "last/0"), ("sql", "SELECT * FROM runs JOIN sweeps USING (sweep)")]
    for result in (*results, *(xrun(*look) for look in looks)):
        assert SECRET not in result.stdout + result.stderr
    assert SECRET.encode() not in readable_by_others(xrun.root)


@pytest.mark.parametrize(("settings", "words"), [
    ([f"+wandb.api_key={SECRET}"], ["${wandb.api_key}"]),
    ([f"+db={{password:{SECRET}}}"], ["${db.password}"]),
    ([f"+url='postgres://ada:{SECRET}@db/x'"], ["${url}"]),
    ([f"launcher.env.HF_TOKEN={SECRET}"], []),
    ([f"+a={SECRET}"], ["--password", "${a}"]),
    (["--config-name", "private"], ["${login.passwd}"]),
    ([], ["--api-key", SECRET]),
    ([], [f"--token={SECRET}"]),
    ([], [f"https://ada:{SECRET}@host/repo"]),
    (["+a=${oc.env:PGPASSWORD}"], ["${a}"]),
    (["+a=${oc.env:DATABASE_URL}"], ["${a}"]),
])  # fmt: skip
def test_a_secret_reaches_every_attempt_and_rerun_and_is_hidden(xrun, settings, words):
    xrun.write("conf/private.yaml", f"login: {{passwd: {SECRET}}}")
    if "oc.env" in str(settings):
        xrun.env |= {"PGPASSWORD": SECRET, "DATABASE_URL": f"mysql://ada:{SECRET}@db"}
    results = [
        xrun("run", *settings, *KEEP, *words, status=1),
        xrun("resume", "last"),
        xrun("rerun", "last", status=1),
        xrun("resume", "last"),
    ]
    assert (xrun.folder / "seen").read_text().count(SECRET) == 4
    assert_hidden(xrun, *results)


@pytest.mark.parametrize("sweeper", [[], ["sweeper=random", "sweeper.trials=8"]])
def test_secrets_can_be_swept(xrun, sweeper):
    xrun("run", "-m", *sweeper, f"+api_key={SECRET}a,{SECRET}b", "--", "touch", "${api_key}")
    assert sorted(path.name for path in xrun.folder.glob("s3*")) == [SECRET + "a", SECRET + "b"]
    assert_hidden(xrun)


def test_a_hydra_script_gets_a_secret_and_stores_none(xrun):
    xrun.write("conf/config.yaml", "wandb: {api_key: null}")
    xrun.write("train.py", """
        import hydra

        @hydra.main(config_path="conf", config_name="config", version_base=None)
        def main(config):
            open("seen", "a").write(config.wandb.api_key)

        main()
    """)  # fmt: skip
    for mode in ("--hydra", "--hydra=overrides"):
        result = xrun("run", mode, f"wandb.api_key={SECRET}", "--", PYTHON, "train.py")
    assert (xrun.folder / "seen").read_text() == SECRET * 2
    assert_hidden(xrun, result)


def test_no_message_shows_a_secret(xrun):
    xrun.env["HUB_TOKEN"] = SECRET
    assert_hidden(
        xrun,
        xrun("run", "--", "./tool-${oc.env:HUB_TOKEN}", status=1),
        xrun("run", f"+api_key={SECRET}(", "--", "true", status=2),
        xrun("run", f"wandb.api_key={SECRET}", "--", "true", status=2),
        xrun("run", "--dry-run", f"+api_key={SECRET}", "--", "echo", "${api_key}"),
    )


def test_a_log_that_gets_a_secret_becomes_private(xrun):
    line = "printf s3cr3t; sleep 0.1; echo $0 | cut -c7-; exit 1"
    xrun("run", f"+api_key={SECRET}", "--", "sh", "-c", line, "${api_key}", status=1)
    assert json.loads(xrun("show", "last", "--json").stdout)["failure"]["log"] == "***"
    assert_hidden(xrun)


def test_a_killed_job_leaves_no_secret_among_the_temporary_files(xrun):
    xrun.start(
        "run", f"+api_key={SECRET}", "--", "sh", "-c", "cp $XRUN_CONFIG a; mv a up; exec sleep 600"
    )
    (config,) = xrun.wait_for_files("up")
    assert SECRET in config.read_text()
    xrun.close()
    xrun.wait_until_nothing_runs()
    left = [path for path in (xrun.private / "tmp").rglob("*") if path.is_file()]
    assert not [path for path in left if SECRET in path.read_text()]


@pytest.mark.parametrize("is_tracked", [False, True])
def test_a_private_file_is_copied_to_no_place_that_others_can_read(xrun, is_tracked):
    xrun.write("keys.py" if is_tracked else "other.py", "")
    commit(xrun)
    xrun.write("keys.py", f"login = '{SECRET}'").chmod(0o600)
    xrun("run", "--", "test", "-r", "keys.py")
    assert_hidden(xrun)


def test_a_key_in_an_uncommitted_edit_is_private_and_masked(xrun):
    xrun.write("c.yaml", "a: 1\n")
    commit(xrun)
    xrun("run", "--", "true")
    xrun.write("c.yaml", f"api_key: {SECRET}\n")
    xrun.write("keys.py", f"WANDB_API_KEY = '{SECRET}'\n")
    xrun("run", "--", "true")
    assert_hidden(xrun, xrun("diff", *(run["id"] for run in xrun.runs())))


def test_records_show_whether_two_runs_had_the_same_secret(xrun):
    for value in ("one", "two", "one"):
        xrun("run", f"+db.password={value}", "--", "true")
    assert len({run["config"]["db"]["password"] for run in xrun.runs()}) == 2
