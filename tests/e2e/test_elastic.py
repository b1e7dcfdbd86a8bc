"""Jobs that go on with fewer nodes, take in new ones and, with etcd, outlive node 0."""

import shutil
import signal
import subprocess

import pytest
from harness import require, wait_until
from manual_job import ManualJob

ETCD_HOST = 3


@pytest.fixture
def etcd(xrun, hosts):
    require("etcd")
    url = f"http://{hosts.address(ETCD_HOST)}:2379"
    options = [
        f"--data-dir={xrun.private}/etcd",
        f"--listen-client-urls={url}",
        f"--advertise-client-urls={url}",
    ]
    server = xrun.start_command([*hosts.on(ETCD_HOST), "etcd", *options])
    health = [*hosts.on(ETCD_HOST), "etcdctl", f"--endpoints={url}", "endpoint", "health"]
    wait_until(lambda: subprocess.run(health, capture_output=True).returncode == 0, "etcd")
    server.setting = f"launcher.rendezvous=etcd://{hosts.address(ETCD_HOST)}:2379"
    return server


def test_an_elastic_job_starts_small_grows_and_shrinks_without_using_restarts(xrun, hosts):
    job = ManualJob(
        xrun, hosts, "launcher.nodes=3", "launcher.min_nodes=1", "launcher.procs_per_node=2"
    )
    first = job.start(0)
    attempt = job.wait_for_world(2)
    third = job.start(2)
    attempt = job.wait_for_world(4, after=attempt)
    second = job.start(1)
    attempt = job.wait_for_world(6, after=attempt)

    second.kill()
    attempt = job.wait_for_world(4, after=attempt)
    assert job.events("started")[-1]["hosts"] == ["host0", "host0", "host2", "host2"]
    third.send_signal(signal.SIGTERM)
    third.ends_with(75)
    job.wait_for_world(2, after=attempt)

    job.finish(first)
    assert [event["uses_restart"] for event in job.events("restarting")] == [False] * 4


def test_with_etcd_a_node_that_sees_the_directory_takes_over(xrun, hosts, etcd):
    job = ManualJob(xrun, hosts, "launcher.nodes=3", "launcher.min_nodes=1", etcd.setting)
    for file in (job.spec, job.spec.parent.parent / "token"):
        shutil.copy(file, xrun.folder)
    job.commands[1][3] = job.spec.name
    first, blind, third = job.start(0), job.start(1, hide=xrun.root), job.start(2)
    attempt = job.wait_for_world(3)

    first.kill()
    attempt = job.wait_for_world(2, after=attempt)
    assert job.events("started")[-1]["hosts"] == ["host2", "host1"]
    assert xrun.statuses() == ["running"]

    first = job.start(0)
    job.wait_for_world(3, after=attempt)
    etcd.kill()
    job.finish(first, blind, third)
    assert len(xrun.job_dirs()) == 1


def test_with_etcd_a_leader_that_is_cut_off_steps_down(xrun, hosts, etcd):
    job = ManualJob(xrun, hosts, "launcher.nodes=2", "launcher.min_nodes=1", etcd.setting)
    first, second = job.start(0), job.start(1)
    job.wait_for_world(2)
    hosts.cut_off(0)

    assert "cut off from etcd" in first.ends_with(75)
    wait_until(lambda: job.events("started")[-1]["hosts"] == ["host1"], "node 1 to take over")
    job.finish(second)
