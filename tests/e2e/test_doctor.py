"""xrun doctor on one machine. The cluster suites run it on Slurm and Kubernetes."""

import json
import re
import shlex
import shutil
import signal
import socket
import subprocess

import harness
import pytest
from harness import TRAINER, XRUN, require, require_release_build, wait_until

CPU_BUILD = {"version": None, "libtorch": "2.0.0", "backends": ["shm", "gloo"], "cuda_devices": 0}
TWO_GPUS = """
    #!/bin/sh
    case $1 in
    *uuid*) printf 'GPU-aaaa\\nGPU-bbbb\\n' ;;
    *) printf '550.54.15, 81559, NVIDIA H100\\n550.54.15, 81559, NVIDIA H100\\n' ;;
    esac
"""


@pytest.fixture(autouse=True)
def bare_path(xrun):
    """The doctor finds only the programs that a test puts in bin/, and no user's cluster."""
    (xrun.folder / "bin").mkdir()
    xrun.env = {k: v for k, v in xrun.env.items() if not k.startswith(("SLURM", "KUBE", "CUDA"))}
    xrun.env |= {"PATH": str(xrun.folder / "bin"), "KUBECONFIG": str(xrun.write("kubeconfig", ""))}


@pytest.fixture
def alone(xrun, monkeypatch):
    """xrun runs from bin/, with no trainer beside it."""
    monkeypatch.setattr(harness, "XRUN", shutil.copy(XRUN, xrun.folder / "bin"))


def doctor(xrun, *args, status=0, **options):
    report = json.loads(xrun("doctor", "--json", *args, status=status, **options).stdout)
    assert report["ok"] == (status == 0)
    return report


def version(xrun):
    return xrun("--version").stdout.split()[1]


def put_on_path(xrun, *programs):
    require(*programs)
    for program in programs:
        (xrun.folder / "bin" / program).symlink_to(shutil.which(program))


def stand_in_trainer(xrun, rank="exit 0", **changes):
    build = json.dumps(CPU_BUILD | {"version": version(xrun)} | changes)
    script = f"#!/bin/sh\nif [ $1 = --version ]; then echo '{build}'; exit; fi\n{rank}\n"
    xrun.write("bin/xrun-train", script)


def assert_measured(found, backend, ranks):
    assert (found["status"], found["backend"], found["ranks"]) == ("ok", backend, ranks)
    assert found["latency_seconds"] > 0 and found["bytes_per_second"] > 0


def test_without_the_trainer_it_sums_over_tcp_and_leaves_nothing(xrun, alone):
    before = sorted(xrun.folder.rglob("*"))
    result = xrun("doctor", "xrun.root=deep/er/runs")
    assert sorted(xrun.folder.rglob("*")) == before
    assert result.stderr == ""

    heads = [line[:21].split() for line in result.stdout.splitlines() if line[:21].strip()]
    assert heads == [
        ["xrun", "ok"],
        ["GPUs", "absent"],
        ["trainer", "absent"],
        ["Slurm", "absent"],
        ["Kubernetes", "absent"],
        ["runs", "ok"],
        ["all-reduce", "ok"],
    ]
    text = " ".join(result.stdout.split())
    assert f"{version(xrun)} at {xrun.folder}/bin/xrun" in text
    assert f"the archive xrun-{version(xrun)}-linux-x86_64-trainer.tar.gz" in text
    assert f"launcher local, backend tcp (cpu), 2 ranks on {socket.gethostname()}" in text
    assert re.search(r"right on every rank; latency [\d.]+ [um]s, bandwidth [\d.]+ \w+/s", text)


@pytest.mark.parametrize("ranks", [3, 5])
def test_a_ring_sums_shares_of_unequal_size(xrun, ranks):
    report = doctor(xrun, "--backend=tcp", f"launcher.procs_per_node={ranks}")
    assert_measured(report["all_reduce"], "tcp", ranks)


def test_one_rank_has_no_speed(xrun, alone):
    found = doctor(xrun, "launcher.procs_per_node=1")["all_reduce"]
    assert found["ranks"] == 1 and "bytes_per_second" not in found


@pytest.mark.parametrize(("asked", "used"), [("auto", "shm"), ("gloo", "gloo")])
def test_the_trainer_sums_with_its_own_backends(xrun, asked, used):
    require_release_build()
    report = doctor(xrun, "--backend", asked)
    assert_measured(report["all_reduce"], used, 2)
    trainer = report["trainer"]
    assert (trainer["path"], trainer["version"]) == (str(TRAINER.resolve()), version(xrun))
    assert re.match(r"2\.\d+\.\d+", trainer["libtorch"]) and "gloo" in trainer["backends"]


def test_earlier_runs_are_as_they_were(xrun, alone):
    xrun("run", "--", "/bin/echo", "mine")

    def files():
        return {path: path.is_file() and path.read_bytes() for path in xrun.root.rglob("*")}

    before = files()
    runs = doctor(xrun)["runs"]
    assert files() == before
    assert xrun.log("last") == "mine\n"
    assert (runs["writable"], runs["locks"], runs["network"]) == (True, True, False)
    assert runs["index_folder"] == runs["path"] == str(xrun.root)
    findmnt = ["findmnt", "--noheadings", "--output=FSTYPE", "--target", xrun.root]
    assert runs["type"] == subprocess.check_output(findmnt, text=True).split()[-1]


def test_a_failure_shows_its_first_cause_and_its_run_stays(xrun, alone):
    stand_in_trainer(xrun, '[ $RANK = 0 ] && exec /bin/sleep 600; echo "the link is down"; exit 7')
    found = doctor(xrun, "xrun.root=other", status=1)["all_reduce"]
    assert found["lines"] == [
        f"rank 1 on {socket.gethostname()} exited with status 7",
        "| the link is down",
    ]
    [command] = re.findall(r"'xrun (.*)'", found["remedies"][0])
    assert xrun(*command.split()).stdout == "the link is down\n"


def test_a_node_that_lacks_the_trainer_says_so(xrun, alone):
    stand_in_trainer(xrun)
    (xrun.folder / "bin/xrun-train").rename(xrun.write("elsewhere/xrun-train", ""))
    here = {"PATH": str(xrun.folder / "elsewhere")}
    lines = doctor(xrun, "launcher.env.PATH=/nowhere", env=here, status=1)["all_reduce"]["lines"]
    assert "xrun-train is neither beside xrun nor on PATH" in lines[1]


def test_ranks_that_exit_without_a_sum_are_no_success(xrun, alone):
    stand_in_trainer(xrun)
    assert "did not confirm its sum" in doctor(xrun, status=1)["all_reduce"]["lines"][0]


def test_a_job_that_is_late_is_cancelled(xrun, alone):
    stand_in_trainer(xrun, "exec /bin/sleep 600")
    found = doctor(xrun, "--timeout=1", status=1)["all_reduce"]
    assert re.match("the job did not (end|start) within 1", found["lines"][0])
    assert xrun.statuses() == ["cancelled"]
    xrun.wait_until_nothing_runs()


def test_ctrl_c_stops_the_job_and_leaves_nothing(xrun, alone):
    stand_in_trainer(xrun, ": > up.$RANK; exec /bin/sleep 600")
    running = xrun.start("doctor")
    xrun.wait_for_files("up.*", 2)
    running.send_signal(signal.SIGINT)
    assert "all-reduce  skipped  interrupted" in running.ends_with(130)
    assert not xrun.root.exists()
    xrun.wait_until_nothing_runs()


def test_a_trainer_that_cannot_start_fails_and_the_launcher_is_still_checked(xrun, alone):
    xrun.write("bin/xrun-train", "#!/bin/sh\necho 'libtorch.so: cannot open' >&2; exit 127")
    report = doctor(xrun, status=1)
    assert report["trainer"]["lines"][1] == "libtorch.so: cannot open"
    assert_measured(report["all_reduce"], "tcp", 2)


def test_gpus_and_a_trainer_that_does_not_fit_are_reported(xrun, alone):
    xrun.write("bin/nvidia-smi", TWO_GPUS)
    stand_in_trainer(xrun, version="0.0.1")
    report = doctor(xrun, "--backend=tcp", env={"CUDA_VISIBLE_DEVICES": "1"})
    assert report["gpus"]["lines"] == [
        "2 x NVIDIA H100 (79.6 GiB)",
        "driver 550.54.15; CUDA_VISIBLE_DEVICES=1 leaves 1",
    ]
    trainer = report["trainer"]
    assert trainer["status"] == "warning"
    assert trainer["lines"][2:] == [f"xrun itself is {version(xrun)}", "xrun sees 1 GPU"]
    assert "built without CUDA" in trainer["remedies"][1]


def test_each_gpu_gets_a_rank(xrun, alone):
    xrun.write("bin/nvidia-smi", TWO_GPUS.replace("GPU-bbbb", "GPU-bbbb\\nGPU-cccc"))
    rank = 'echo "$* $WORLD_SIZE $XRUN_GPUS_PER_PROC $CUDA_VISIBLE_DEVICES"'
    stand_in_trainer(xrun, rank, cuda_devices=3)
    doctor(xrun, status=1)
    assert xrun.log() == "--all-reduce auto 3 1 0,1,2\n"


@pytest.mark.parametrize(
    ("args", "check"),
    [
        (["launcher=slurm"], "slurm"),
        (["launcher=site"], "slurm"),
        (["launcher=kubernetes", "launcher.image=any"], "kubernetes"),
        (["--backend=gloo"], "trainer"),
        (["xrun.root=kubeconfig/runs"], "runs"),
        (["xrun.root=dangling/runs"], "runs"),
    ],
)
def test_what_is_asked_for_must_work(xrun, alone, args, check):
    xrun.write("conf/xrun/launcher/site.yaml", "name: slurm")
    xrun.write("conf/config.yaml", "defaults: [not_the_doctors_business]")
    (xrun.folder / "dangling").symlink_to("nowhere")
    report = doctor(xrun, *args, status=1)
    assert report[check]["status"] == "failed" and report[check]["remedies"]
    assert report["all_reduce"]["status"] == "skipped"
    assert not xrun.root.exists()


def test_a_slurm_that_does_not_answer_is_given_up_on(xrun, alone):
    put_on_path(xrun, "sbatch", "srun", "squeue", "scancel", "scontrol")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        settings = f"""
            ClusterName=test
            SlurmctldHost=localhost(127.0.0.1)
            SlurmctldPort={silent.getsockname()[1]}
            AuthType=auth/none
            MessageTimeout=90
        """
        found = doctor(xrun, env={"SLURM_CONF": str(xrun.write("slurm.conf", settings))})["slurm"]
    assert (found["status"], found["answers"]) == ("warning", False)
    assert found["lines"][-1] == "scontrol gave no answer within 10 s"


@pytest.mark.parametrize(
    ("kubeconfig", "status", "asked"),
    [
        ("", "absent", ""),
        ("{current-context: '', contexts: [{name: a}]}", "absent", ""),
        ("current-context: a", "warning", "config view --minify --output=json\n"),
    ],
)
def test_without_a_server_kubectl_is_sent_to_none(xrun, alone, kubeconfig, status, asked):
    xrun.write("kubeconfig", kubeconfig)
    record = xrun.write("asked", "")
    answer = json.dumps({"contexts": [{"name": "a"}], "clusters": [{"cluster": {"server": ""}}]})
    xrun.write("bin/kubectl", f"""#!/bin/sh\necho "$*" >> asked; echo '{answer}'""")
    assert doctor(xrun)["kubernetes"]["status"] == status
    assert record.read_text() == asked


def test_a_root_on_a_network_has_its_index_elsewhere(xrun, alone):
    require("bindfs", "fusermount", root=True)
    (xrun.folder / "server").mkdir()
    xrun.root.mkdir()
    subprocess.run(["bindfs", xrun.folder / "server", xrun.root], check=True)
    try:
        runs = doctor(xrun)["runs"]
        assert not list(xrun.root.iterdir())
    finally:
        subprocess.run(["fusermount", "-uz", xrun.root], check=True)
    assert (runs["type"], runs["network"], runs["index_folder"]) == ("fuse", True, "/tmp/xrun-0")


def test_a_ring_spans_machines_that_are_started_by_hand(xrun, alone, hosts):
    shape = ["launcher.nodes=3", "launcher.procs_per_node=2"]
    endpoint = f"launcher.endpoint={hosts.address(0)}:29400"
    running = xrun.start("doctor", "--json", "launcher=manual", endpoint, *shape)
    wait_until(lambda: "--node-rank 2\n" in running.output(), "the nodes' commands")
    commands = [line for line in running.output().splitlines() if "--node-rank" in line]
    for node, command in enumerate(commands):
        path = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin"}
        xrun.start_command([*hosts.on(node), *shlex.split(command)], env=path)
    found = json.loads(running.ends_with(0).splitlines()[-1])["all_reduce"]
    assert_measured(found, "tcp", 6)
    assert found["hosts"] == ["host0", "host1", "host2"]
    assert not xrun.root.exists()


@pytest.mark.parametrize(
    ("word", "message"),
    [
        ("trainer.gpus=2", "launcher.procs_per_node=4, and not 'trainer.gpus=2'"),
        ("launcher.nodes=1,2", "takes single values"),
        ("launcher.node=2", "Did you mean 'nodes'?"),
        ("launcher.nodes=2", "the local launcher has one"),
        ("launcher=slrum", "slurm"),
        ("--backend=mpi", "--backend takes auto, shm, gloo, nccl or tcp, not 'mpi'"),
        ("--backend=nccl", "needs 2 GPU(s), and this machine shows 0"),
        ("--timeout=soon", "--timeout takes a duration"),
    ],
)
def test_bad_input_is_refused_before_anything_is_printed(xrun, alone, word, message):
    result = xrun("doctor", word, status=2)
    assert message in result.stderr
    assert result.stdout == "" and not xrun.root.exists()
