"""Which GPUs a job gets, what `auto` means, and what the record says of the hardware."""

import contextlib
import os
import subprocess
from pathlib import Path

import pytest
from fake_gpus import fake_gpus
from harness import PYTHON, REPOSITORY, json_lines, output_of, require, unavailable, wait_until

ANY_CORES = "launcher.cpus_per_proc=0"
REPORT = ("--", "sh", "-c", "echo $CUDA_VISIBLE_DEVICES $XRUN_DEVICE $CUDA_DEVICE_ORDER")
NVML = """
    int nvmlInit_v2(void) { return 0; }
    int nvmlDeviceGetHandleByIndex_v2(unsigned index, long* device) { *device = index; return 0; }
    int nvmlDeviceGetUtilizationRates(long device, unsigned* to) { *to = 10 * device; return 0; }
    int nvmlDeviceGetMemoryInfo(long device, long* to) { to[2] = device << 30; return 0; }
"""


def system_metrics(xrun):
    (run,) = json_lines(xrun("ls", "--json").stdout)
    return {key[7:]: value for key, value in run["system"].items()}


def test_a_gpu_is_known_by_its_uuid_however_it_is_numbered(xrun):
    hold = ("--", "sh", "-c", "echo $CUDA_VISIBLE_DEVICES > new && mv new $0; sleep 600")
    for name, cards in {"first": "AB", "second": "BA", "third": "C"}.items():
        fake_gpus(xrun, *cards, name=f"driver-{name}")
        xrun.start("run", ANY_CORES, *hold, name)
        assert xrun.wait_for_files(name)[0].read_text() == "0\n"


def test_each_rank_is_told_its_device(xrun):
    fake_gpus(xrun, "A", "B")
    xrun("run", "launcher.procs_per_node=3", "launcher.gpus_per_proc=0.5", *REPORT)
    assert [xrun.log(rank=rank) for rank in range(3)] == [f"0,1 {n} PCI_BUS_ID\n" for n in "001"]


def test_a_mig_instance_is_a_gpu(xrun):
    fake_gpus(xrun, {"uuid": "GPU-A", "instances": ["MIG-1", "MIG-2"]}, "B")
    xrun("run", "launcher.procs_per_node=3", *REPORT)
    seen = [xrun.log(rank=rank).split()[:2] for rank in range(3)]
    assert seen == [["MIG-1", "0"], ["MIG-2", "0"], ["GPU-B", "0"]]
    xrun("run", *REPORT, env={"CUDA_VISIBLE_DEVICES": "MIG-2"})
    assert xrun.log().split()[0] == "MIG-2"


def test_a_gpu_that_something_else_fills_is_not_handed_out(xrun):
    def cards(*used):
        fake_gpus(xrun, *({"uuid": f"GPU-{n}", "memory.used": each} for n, each in enumerate(used)))

    cards(80, 30, 2)
    xrun("run", "launcher.procs_per_node=2", *REPORT)
    assert xrun.log().split()[0] == "2,1"
    cards(80)
    xrun("run", "launcher.gpus_per_proc=0.25", *REPORT)
    waiting = xrun.start("run", *REPORT)
    wait_until(lambda: "fills GPU 0" in waiting.output(), "the reason to wait")
    cards(0)
    waiting.ends_with(0)


def test_a_failing_nvidia_smi_is_quoted(xrun):
    fake_gpus(xrun)
    xrun.write("driver/nvidia-smi", "#!/bin/sh\necho Driver/library version mismatch; exit 18\n")
    assert "version mismatch" in xrun("run", "--", "true").stderr
    refused = xrun("run", "launcher.gpus_per_proc=1", "--", "true", status=2)
    assert "version mismatch" in refused.stderr


def test_a_cpu_trainer_runs_beside_gpus_and_asks_no_cluster_for_one(xrun):
    fake_gpus(xrun, "A")
    told = xrun("train", "trainer.gpus=2", "trainer.epochs=1").stderr
    assert "the trainer is a CPU build" in told
    assert [rank["device"] for rank in xrun.show()["ranks"]] == ["cpu", "cpu"]
    assert "--gpus" not in xrun("train", "launcher=slurm", "--dry-run").stdout
    pods = xrun("train", "launcher=kubernetes", "launcher.image=x", "--dry-run")
    assert "nvidia.com" not in pods.stdout and "trainer.accelerator=cuda" in pods.stderr
    for wish in ("trainer.accelerator=cuda", "launcher.gpus_per_proc=1"):
        for launcher in ("local", "slurm"):
            refused = xrun("train", wish, f"launcher={launcher}", "--dry-run", status=2)
            assert "XRUN_PRESET=cuda" in refused.stderr


@pytest.mark.parametrize(
    ("cards", "preset", "reason"),
    [
        ([{}, {"compute_cap": 12.0}], "cuda", ""),
        ([{"driver_version": "570.86.15"}], "release", "570.86.15"),
        ([{}, {"compute_cap": 7.0, "name": "Tesla V100"}], "release", "Tesla V100"),
        ([], "release", "no GPU"),
    ],
)
def test_dev_builds_with_cuda_where_it_can(xrun, cards, preset, reason):
    fake_gpus(xrun, *({"uuid": "GPU-A"} | card for card in cards))
    script = (
        '. tools/gpus.sh; why=$(obstacle_to_cuda); [[ $why ]] && echo "release $why" || echo cuda'
    )
    answer = output_of("bash", "-c", script, cwd=REPOSITORY, env=xrun.env)
    assert answer.startswith(preset) and reason in answer


@pytest.mark.parametrize("start", [[], ["launcher.max_restarts=1"]], ids=["cold", "warm"])
def test_even_a_short_job_records_its_memory_and_cpu_time(xrun, start):
    work = "import time\nheld = b'x' * 2**28\nwhile time.process_time() < 0.5: pass"
    xrun("run", *start, "--", PYTHON, xrun.write("work.py", work))
    used = system_metrics(xrun)
    assert 0.25 < used["peak_memory_gib"] < 0.4 and 0.5 <= used["cpu_seconds"] < 5
    assert "system/peak_memory_gib" in xrun("show", "last").stdout
    for command in (["ls"], ["ls", "--csv"], ["metrics", "last"], ["diff", "last", "last"]):
        assert "system/" not in xrun(*command).stdout
    assert "system/cpu_seconds" in xrun("ls", "--sort", "system/cpu_seconds").stdout


def test_a_running_job_is_sampled_with_its_own_gpus(xrun):
    require("cc")
    library = xrun.folder / "libnvidia-ml.so.1"
    output_of("cc", "-shared", "-fPIC", "-o", library, xrun.write("nvml.c", NVML))
    fake_gpus(xrun, *"ABCD")
    xrun.env |= {"LD_LIBRARY_PATH": str(xrun.folder), "CUDA_VISIBLE_DEVICES": "1,3"}
    xrun.start("run", "launcher.procs_per_node=2", "--", "sh", "-c", "touch started; sleep 600")
    xrun.wait_for_files("started")
    used = wait_until(lambda: system_metrics(xrun), "a sample")
    assert (used["gpu_percent"], used["gpu_memory_gib"]) == (20, 3)
    assert 0 < used["memory_gib"] < 0.1 and used["cpu_cores"] < 0.5


@contextlib.contextmanager
def cgroup(controller, limits_by_version):
    """Yields a command prefix that runs the rest within a new group with these limits."""
    require(root=True)
    top = Path("/sys/fs/cgroup")
    is_unified = (top / "cgroup.controllers").exists()
    folder = (top if is_unified else top / controller) / f"xrun-test-{os.getpid()}"
    try:
        folder.mkdir()
    except OSError as error:
        unavailable(f"needs a cgroup: {error}")
    try:
        if is_unified:
            (top / "cgroup.subtree_control").write_text(f"+{controller}")
        for name, value in limits_by_version[is_unified].items():
            (folder / name).write_text(value)
        yield ["sh", "-c", f'echo $$ > {folder}/cgroup.procs && exec "$@"', "sh"]
    finally:
        wait_until(lambda: not subprocess.run(["rmdir", folder]).returncode, "an empty cgroup")


def test_the_kernels_kill_for_memory_is_named_and_another_kill_is_not(xrun):
    limits = [{"memory.limit_in_bytes": "200M"}, {"memory.max": "200M"}]
    with cgroup("memory", limits) as xrun.prefix:
        xrun("run", "--", "sh", "-c", f"{PYTHON} -c \"b'x' * 2**32\"; exit $?", status=1)
        assert "out of memory" in xrun.show()["failure"]["reason"]
        xrun("run", "--", "sh", "-c", "kill -9 $$", status=1)
        assert "memory" not in xrun.show()["failure"]["reason"]


def test_a_supervisors_kill_for_memory_is_named_too(xrun):
    supervisor = "$(cut -d' ' -f4 /proc/$PPID/stat)"
    fill = f"echo 1000 > /proc/{supervisor}/oom_score_adj; {PYTHON} -c \"b'x' * 2**32\"; sleep 100"
    limits = [{"memory.limit_in_bytes": "200M"}, {"memory.max": "200M"}]
    with cgroup("memory", limits) as xrun.prefix:
        xrun("run", "--", "sh", "-c", fill, status=1)
        assert xrun.statuses() == ["failed"]
        assert "the kernel killed its supervisor" in xrun.show()["failure"]["reason"]
        xrun("run", "--", "sh", "-c", f"kill -9 {supervisor}; sleep 100", status=1)
        assert xrun.show()["status"] == "lost"


def test_cores_are_counted_within_the_quota(xrun):
    alone = ("--", "sh", "-c", "mkdir running && sleep 0.5 && rmdir running")
    with cgroup("cpu", [{"cpu.cfs_quota_us": "100000"}, {"cpu.max": "100000"}]) as xrun.prefix:
        xrun("run", "-m", "+n=1,2", *alone)
        assert xrun.statuses() == ["succeeded"] * 2
