"""Supervisors on several hosts meet, and act as one."""

import json
import os
import shutil
import signal
import subprocess

import psutil
import pytest
from harness import PYTHON, XRUN, require, wait_until
from manual_job import ManualJob

TWO_NODES = "launcher.nodes=2"
ALL_REDUCE = """
    import os, torch, torch.distributed as dist

    dist.init_process_group("gloo")
    total = torch.tensor(dist.get_rank() + 1)
    dist.all_reduce(total)
    print("sum", total.item(), os.environ["MASTER_ADDR"], os.environ["GLOO_SOCKET_IFNAME"])
    dist.destroy_process_group()
"""


def test_nodes_meet_in_any_order_and_need_no_shared_files(xrun, hosts):
    script = """
        echo "$(hostname) $RANK $LOCAL_RANK $GROUP_RANK $MASTER_ADDR $NCCL_SOCKET_IFNAME"
        touch "$XRUN_OUTPUT_DIR/from$RANK"
    """
    job = ManualJob(
        xrun, hosts, TWO_NODES, "launcher.procs_per_node=2", command=["sh", "-c", script]
    )
    assert xrun.statuses() == ["queued"]
    for file in (job.spec, job.spec.parent.parent / "token"):
        shutil.copy(file, xrun.folder)
    job.commands[1][3] = job.spec.name

    second = job.start(1, hide=xrun.root)
    wait_until(lambda: "Connection refused" in second.output(), "node 1 to try")
    job.finish(job.start(0), second)

    assert xrun.log(rank=3) == f"host1 3 1 1 {hosts.address(0)} =eth0\n"
    assert sorted(path.name for path in job.dir.glob("from*")) == ["from0", "from1"]
    kept = second.output().split()[-1]
    assert sorted(os.listdir(kept)) == ["from2", "from3"]
    shutil.rmtree(kept)
    assert [rank["host"] for rank in xrun.show()["ranks"]] == ["host0"] * 2 + ["host1"] * 2


@pytest.mark.parametrize("network", ["ib0", "10.92.0.0/24"])
def test_the_network_setting_moves_all_traffic(xrun, hosts, network):
    job = ManualJob(
        xrun,
        hosts,
        TWO_NODES,
        f"launcher.network={network}",
        command=["sh", "-c", 'echo "$MASTER_ADDR $GLOO_SOCKET_IFNAME"; . ./member.sh'],
    )
    nodes = [job.start(0), job.start(1)]
    job.wait_for_attempt(0, 2)

    sockets = subprocess.check_output(
        [*hosts.on(1), "ss", "-Htn", "state", "established"], text=True
    )
    assert [line.split()[-1] for line in sockets.splitlines()] == [
        f"{hosts.address(0, 'ib0')}:29400"
    ]
    job.finish(*nodes)
    assert xrun.log(rank=1).startswith(f"{hosts.address(0, 'ib0')} ib0\n")


def test_gloo_works_across_hosts(xrun, hosts):
    xrun.write("job.py", ALL_REDUCE)
    job = ManualJob(xrun, hosts, TWO_NODES, "launcher.network=ib0", command=[PYTHON, "job.py"])
    job.finish(job.start(0), job.start(1))

    assert f"sum 3 {hosts.address(0, 'ib0')} ib0" in xrun.log(rank=1)


def test_a_program_that_starts_its_own_ranks(xrun, hosts):
    xrun.write(
        "job.py",
        """
        import argparse, os
        import torch, torch.distributed as dist, torch.multiprocessing as mp

        def main(local_rank, args):
            dist.init_process_group("gloo", args.dist_url, world_size=2 * args.num_machines,
                                    rank=2 * args.machine_rank + local_rank)
            total = torch.tensor(dist.get_rank())
            dist.all_reduce(total)
            os.write(1, f"sum {total.item()}\\n".encode())  # at once, since two share a log
            dist.destroy_process_group()

        assert "RANK" not in os.environ
        parser = argparse.ArgumentParser()
        parser.add_argument("--machine-rank", type=int)
        parser.add_argument("--num-machines", type=int)
        parser.add_argument("--dist-url")
        mp.start_processes(main, (parser.parse_args(),), nprocs=2, start_method="fork")
    """,
    )
    arguments = "--machine-rank ${xrun:node_rank} --num-machines ${xrun:nodes} --dist-url tcp://${xrun:master_addr}:${xrun:master_port}"
    job = ManualJob(
        xrun,
        hosts,
        TWO_NODES,
        "launcher.rank_env=false",
        "launcher.gpus_per_proc=2",
        command=[PYTHON, "job.py", *arguments.split()],
    )
    job.finish(job.start(0), job.start(1))

    assert [xrun.log(rank=rank).count("sum 6") for rank in (0, 1)] == [2, 2]


def test_strangers_and_stray_bytes_are_turned_away(xrun, hosts):
    job = ManualJob(xrun, hosts, TWO_NODES)
    first = job.start(0)

    assert "its token is not the job's" in job.start(1, env={"XRUN_TOKEN": "wrong"}).ends_with(1)
    other = xrun.write(
        "other.json", json.dumps(json.loads(job.spec.read_text()) | {"command": ["true"]})
    )
    impostor = xrun.start_command([*hosts.on(1), XRUN, "node", "--spec", other, "--node-rank", "1"])
    assert "it has another spec" in impostor.ends_with(1)
    xrun.write(
        "noise.py",
        f"""
        import contextlib, random, socket

        noises = [b"", b"GET / HTTP/1.1\\r\\n\\r\\n", random.Random(1).randbytes(3 << 20),
                  b"[" * 900_000 + b"\\n", b"[1,7,0]\\n", b"[9,0,99]\\nx", b"[12,null,0]\\n"]
        for noise in noises:
            with socket.create_connection(("{hosts.address(0)}", 29400)) as peer:
                with contextlib.suppress(OSError):
                    peer.sendall(noise)
    """,
    )
    xrun.start_command([*hosts.on(2), PYTHON, "noise.py"]).ends_with(0)

    job.finish(first, job.start(1))


def test_a_job_that_is_not_whole_says_who_came(xrun, hosts):
    job = ManualJob(xrun, hosts, "launcher.nodes=4", "launcher.join_timeout=15")
    first, third = job.start(0), job.start(2)

    who = "node 0 (host0), node 2 (host2); missing: 1, 3"
    assert who in first.ends_with(1)
    assert who in third.ends_with(1)
    assert who in xrun.show()["failure"]["reason"]
    assert not list(xrun.folder.glob("up.*"))
    assert "Connection refused" in job.start(1).ends_with(1).splitlines()[-1]


def test_a_failure_on_one_node_restarts_all_and_its_cause_reaches_each(xrun, hosts):
    job = ManualJob(xrun, hosts, TWO_NODES, "launcher.max_restarts=1")
    nodes = [job.start(0), job.start(1)]
    for attempt, rank in enumerate([0, 1]):
        job.wait_for_attempt(attempt, 2)
        xrun.write(f"fail.{attempt}.{rank}", "")

    for node in nodes:
        assert "it broke\nxrun: rank 1 on host1 exited with status 9" in node.ends_with(1)
    run = xrun.show()
    assert (run["status"], run["attempts"], run["failure"]["host"]) == ("failed", 2, "host1")


def test_a_node_that_goes_silent_is_noticed_on_both_sides(xrun, hosts):
    job = ManualJob(xrun, hosts, TWO_NODES)
    first, second = job.start(0), job.start(1)
    job.wait_for_attempt(0, 2)
    hosts.cut_off(1)

    assert "node 1 (host1) went silent for 20s" in first.ends_with(75)
    assert "node 0 went silent for 20s" in second.ends_with(75)
    assert xrun.statuses() == ["failed"]
    assert not xrun.processes()


def test_cancel_reaches_a_manual_job(xrun, hosts):
    job = ManualJob(xrun, hosts, TWO_NODES)
    nodes = [job.start(0), job.start(1)]
    job.wait_for_attempt(0, 2)
    assert xrun.statuses() == ["running"]

    xrun.start_command([*hosts.on(2), XRUN, "cancel", "last"]).ends_with(0)
    for node in nodes:
        node.ends_with(75)
    assert xrun.statuses() == ["cancelled"]


def test_a_second_attempt_waits_until_the_first_is_dead(xrun):
    xrun.write(
        "job.sh",
        """
        echo "begin $1" >> order
        trap 'until [ -e saved ]; do sleep 0.1; done; echo "end $1" >> order; exit 1' TERM
        touch "up.$1"
        [ "$1" = 1 ] || while :; do sleep 0.1; done
    """,
    )
    command = (
        xrun("run", "launcher=manual", "--", "sh", "job.sh", "${xrun:attempt}")
        .stdout.splitlines()[0]
        .split()
    )
    first = xrun.start_command(command)
    xrun.wait_for_files("up.0")
    first.kill()
    first.wait()

    second = xrun.start_command(command)
    node = psutil.Process(second.pid)
    wait_until(
        lambda: any(file.path.endswith(".lease") for file in node.open_files()),
        "node 0 to ask for the lease",
    )
    xrun.write("saved", "")
    second.ends_with(0)
    assert (xrun.folder / "order").read_text() == "begin 0\nend 0\nbegin 1\n"


def test_a_killed_manual_job_is_lost(xrun):
    command = (
        xrun("run", "launcher=manual", "--", "sh", "-c", "touch up; sleep 1000")
        .stdout.splitlines()[0]
        .split()
    )
    node = xrun.start_command(command)
    xrun.wait_for_files("up")
    node.send_signal(signal.SIGKILL)
    xrun.wait_until_nothing_runs()

    assert xrun.statuses() == ["lost"]


@pytest.mark.parametrize("starter", ["torchrun", "mpirun"])
def test_the_same_spec_runs_under_other_starters(xrun, hosts, starter):
    require(starter)
    job = ManualJob(
        xrun,
        hosts,
        "launcher.procs_per_node=2",
        command=["sh", "-c", "echo $RANK/$WORLD_SIZE $TORCHELASTIC_USE_AGENT_STORE"],
    )
    start = {
        "torchrun": ["torchrun", "--no-python", "--nproc-per-node=2"],
        "mpirun": [
            "mpirun",
            "--allow-run-as-root",
            "--oversubscribe",
            "-H",
            "localhost:2",
            "-n",
            "2",
        ],
    }[starter]

    job.finish(xrun.start_command([*hosts.on(0), *start, XRUN, "worker", "--spec", job.spec]))

    assert [xrun.log(rank=rank) for rank in (0, 1)] == ["0/2 False\n", "1/2 False\n"]
    assert len(xrun.job_dirs()) == 1
    wrong_shape = {"RANK": "0", "WORLD_SIZE": "3"}
    assert (
        "torchrun started 3 ranks"
        in xrun("worker", "--spec", job.spec, env=wrong_shape, status=2).stderr
    )


def test_a_manual_job_that_is_started_again_shows_and_can_be_cancelled(xrun):
    script = "[ ${xrun:attempt} = 1 ] && touch up && sleep 1000"
    command = (
        xrun("run", "launcher=manual", "--", "sh", "-c", script).stdout.splitlines()[0].split()
    )
    xrun.start_command(command).ends_with(1)
    assert xrun.statuses() == ["failed"]

    node = xrun.start_command(command)
    xrun.wait_for_files("up")
    assert xrun.statuses() == ["running"]
    xrun("cancel", "last")
    node.ends_with(75)
    assert xrun.statuses() == ["cancelled"]


def test_a_program_that_starts_its_own_ranks_is_told_where_they_meet(xrun, hosts):
    script = "echo $NODE_RANK $MASTER_ADDR $MASTER_PORT $RANK $NCCL_SOCKET_IFNAME"
    xrun.env["NCCL_CONF_FILE"] = str(xrun.write("nccl.conf", "NCCL_SOCKET_IFNAME=hsn\n"))
    settings = ("launcher.nodes=2", "launcher.rank_env=false")
    job = ManualJob(xrun, hosts, *settings, command=["sh", "-c", script])
    job.finish(job.start(0), job.start(1))
    first, second = (xrun.log(rank=rank).split() for rank in (0, 1))
    assert (first, second) == (["0", hosts.address(0), first[2]], ["1", *first[1:]])


def test_an_nccl_file_that_the_job_names_is_not_overridden(xrun):
    xrun.write("nccl.conf", "NCCL_SOCKET_IFNAME=hsn\n")
    xrun("run", "launcher.env.NCCL_CONF_FILE=nccl.conf", "--", "env")
    assert "NCCL_SOCKET_IFNAME" not in xrun.log() and "GLOO_SOCKET_IFNAME" in xrun.log()


def test_an_etcd_without_its_gateway_is_named(xrun, hosts):
    xrun.write("etcd.py", """
        from http.server import BaseHTTPRequestHandler, HTTPServer
        BaseHTTPRequestHandler.do_POST = lambda request: request.send_error(404)
        HTTPServer(("", 2379), BaseHTTPRequestHandler).serve_forever()
    """)  # fmt: skip
    xrun.start_command([*hosts.on(0), PYTHON, "etcd.py"])
    rendezvous = f"launcher.rendezvous=etcd://{hosts.address(0)}:2379"
    job = ManualJob(xrun, hosts, "launcher.nodes=2", rendezvous)
    assert "--enable-grpc-gateway" in job.start(0).ends_with(1)
