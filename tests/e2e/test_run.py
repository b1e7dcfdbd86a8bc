"""What `xrun run` gives a program, and what it stores."""

import json
import os
import pty
import re
import subprocess

import pytest
from harness import XRUN, output_of

SECRET = "hunter2-0f9e8d"


def environment_of(xrun, rank):
    return dict(line.split("=", 1) for line in xrun.log(rank=rank).splitlines() if "=" in line)


def test_each_rank_gets_torchruns_variables_and_xruns(xrun):
    xrun(
        "run",
        "launcher.procs_per_node=2",
        "launcher.env.COLOUR=red",
        "--",
        "env",
        env={"TORCHELASTIC_USE_AGENT_STORE": "True"},
    )

    run = xrun.show()
    first, second = environment_of(xrun, 0), environment_of(xrun, 1)
    wanted = {
        "RANK": "1",
        "LOCAL_RANK": "1",
        "WORLD_SIZE": "2",
        "LOCAL_WORLD_SIZE": "2",
        "GROUP_RANK": "0",
        "MASTER_ADDR": "127.0.0.1",
        "MASTER_PORT": first["MASTER_PORT"],
        "TORCHELASTIC_RUN_ID": run["id"],
        "TORCHELASTIC_USE_AGENT_STORE": "False",
        "GLOO_SOCKET_IFNAME": "lo",
        "XRUN_RUN_ID": run["id"],
        "XRUN_OUTPUT_DIR": run["dir"],
        "COLOUR": "red",
    }
    assert second.items() >= wanted.items()
    assert first["XRUN_METRICS"] == run["dir"] + "/metrics.jsonl" != second["XRUN_METRICS"]
    assert not list((xrun.private / "tmp").iterdir())


def test_rank_env_false_leaves_out_even_inherited_rank_variables(xrun):
    xrun("run", "launcher.rank_env=false", "--", "env", env={"RANK": "7"})

    assert not {"RANK", "WORLD_SIZE", "MASTER_PORT", "TORCHELASTIC_RUN_ID"} & set(
        environment_of(xrun, 0)
    )


def test_arguments_are_filled_in_and_otherwise_stay_text(xrun):
    words = [
        "${lr}",
        "r${xrun:rank}/${xrun:world_size}",
        r"\${lr}",
        "a b'$(c)\"",
        "",
        "--help",
        "${name}",
    ]
    xrun(
        "run",
        "+lr=1e-5",
        "+name='x=1, [y]'",
        "launcher.procs_per_node=2",
        "--",
        "printf",
        r"%s\n",
        *words,
    )

    assert xrun.log(rank=1).splitlines() == [
        "1e-05",
        "r1/2",
        "${lr}",
        "a b'$(c)\"",
        "",
        "--help",
        "x=1, [y]",
    ]


def test_all_ranks_read_the_config_that_was_composed_once(xrun):
    xrun.write(
        "conf/config.yaml", "stamp: ${now:%H%M%S%f}\nout: ${hydra:runtime.output_dir}\nlr: 1\n"
    )
    xrun(
        "run",
        "-m",
        "lr=shuffle(1,2,3,4)",
        "launcher.procs_per_node=2",
        "--",
        "sh",
        "-c",
        "cat $XRUN_CONFIG",
    )

    for run in xrun.runs():
        assert xrun.log(run["id"], 0) == xrun.log(run["id"], 1)
        assert f"out: {run['dir']}\nlr: {run['config']['lr']}\n" in xrun.log(run["id"])
    assert sorted(run["config"]["lr"] for run in xrun.runs()) == [1, 2, 3, 4]


@pytest.mark.parametrize(("arguments", "message"), [
    (["launcher.grase=5"], "no launcher has the setting 'grase'. Did you mean 'grace'?"),
    (["launcher=locl"], "Did you mean 'local'?"),
    (["launcher.memory=16"], "launcher.memory must be an amount with a unit"),
    (["launcher.time=soon"], "launcher.time must be seconds"),
    (["launcher.gpus_per_proc=1.5"], "a whole number, a fraction below 1, or auto"),
    (["launcher.nodes=2"], "the local launcher has one"),
    (["xrun.snapshots=true"], "Did you mean 'snapshot'?"),
    (["+a=${missing}"], "missing"),
    (["--detatch"], "Did you mean '--detach'?"),
])  # fmt: skip
def test_bad_settings_are_refused_before_anything_is_written(xrun, arguments, message):
    assert message in xrun("run", *arguments, "--", "true", status=2).stderr
    assert not xrun.root.exists()


def test_another_launchers_setting_is_ignored(xrun):
    xrun("run", "launcher.endpoint=somewhere:1", "--", "true")

    assert xrun.statuses() == ["succeeded"]


def test_dry_run_shows_the_jobs_and_writes_nothing(xrun):
    result = xrun("run", "--dry-run", "-m", "+a=1,2", "--", "echo", "${a}")

    assert re.findall(r"echo (\d)", result.stderr) == ["1", "2"]
    assert result.stdout.count("node --spec") == 2
    assert not list(xrun.folder.iterdir())


def test_the_root_can_be_named(xrun):
    xrun("run", "--", "true", env={"XRUN_ROOT": "from variable"})
    xrun("run", "xrun.root=from_setting", "--", "true")

    for root in ("from variable", "from_setting"):
        assert json.loads(xrun("ls", "--json", "--root", root).stdout)["dir"].startswith(
            str(xrun.folder / root)
        )


def test_secrets_reach_the_program_and_no_file(xrun):
    xrun.write(
        "conf/config.yaml",
        """
        key: ${oc.env:MY_API_KEY}
        url: https://u:${key}@db
        listed: ${oc.env:DB_URL}
        xrun:
          secrets: [DB_URL]
    """,
    )
    secrets = {"MY_API_KEY": SECRET, "DB_URL": SECRET + "-db", "UNUSED": SECRET}
    script = 'cat $XRUN_CONFIG > seen; echo "$1 $PASSED" >> seen; stat -Lc %a $XRUN_CONFIG >> seen'
    result = xrun(
        "run", "launcher.env.PASSED=${key}", "--", "sh", "-c", script, "sh", "${url}", env=secrets
    )

    seen = (xrun.folder / "seen").read_text()
    assert seen.count(SECRET) == 5
    assert seen.endswith("600\n")
    assert SECRET not in result.stdout + result.stderr + xrun("show", "last").stdout
    stored = [path for path in xrun.root.rglob("*") if path.is_file()]
    assert not [path for path in stored if SECRET.encode() in path.read_bytes()]
    assert next(xrun.root.glob("*/token")).stat().st_mode & 0o777 == 0o600


def test_a_terminal_gets_live_progress_and_then_a_table(xrun):
    xrun.write(
        "job.sh",
        """
        echo '{"step": 1, "progress": 0.5, "val/loss": 0.25}' >> "$XRUN_METRICS"
        until [ -e go ]; do sleep 0.1; done
    """,
    )
    screen, terminal = pty.openpty()
    command = [XRUN, "run", "-m", "+a=1,2", "--", "sh", "job.sh"]
    with subprocess.Popen(
        command, cwd=xrun.folder, env=xrun.env | {"TERM": "xterm"}, stdout=terminal, stderr=terminal
    ) as process:
        shown = b""
        while not re.search(rb"job 0 \(\+a=1\).* 50% .*val/loss 0.25", shown):
            shown += os.read(screen, 4096)
        xrun.write("go", "")
        while shown.count(b"runs/") < 3:
            shown += os.read(screen, 4096)
    assert process.returncode == 0
    assert b"\033[32msucceeded" in shown
    assert "\033" not in xrun("run", "-m", "+a=1,2", "--", "sh", "job.sh").stderr


def test_a_new_root_stays_out_of_a_checkout(xrun):
    output_of("git", "init", xrun.folder)
    xrun("run", "--", "true")
    assert output_of("git", "status", "--porcelain", cwd=xrun.folder) == ""


def test_help_takes_a_command(xrun):
    assert "--where" in xrun("help", "ls").stdout


def test_ls_shows_what_was_swept_for_one_run_and_never_its_own_paths(xrun):
    xrun("run", "-m", "+lr=1,2", "+out=${hydra:runtime.output_dir}/logs", "--", "true")
    for limit in (1, 2):
        header, *rows = xrun("ls", "--limit", limit).stdout.splitlines()
        assert (header.split(), len(rows)) == (["id", "run", "status", "lr"], limit)
