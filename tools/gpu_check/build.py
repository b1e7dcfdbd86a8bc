"""Builds the trainer against the PyTorch of this Python, with the kit and the system's compiler."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import torch

ROOT = Path(__file__).resolve().parents[2]
KIT = ROOT / "build" / "gpu-kit.tar.gz"
PREFIX = ROOT / "build" / "gpu-check"
XRUN = PREFIX / "bin" / "xrun"
COMPILER = os.environ.get("CXX", "g++")


def torch_folders(kind: str) -> list[Path]:
    """Returns where pip, conda or a toolkit keeps the `include` or `lib` of PyTorch and CUDA."""
    package = Path(torch.__file__).parent
    toolkit = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))
    homes = [package, *sorted(package.parent.glob("nvidia/*")), toolkit]
    if not (package / "include" / "ATen").is_dir() or (package / "include" / "ATen").is_symlink():
        homes += [Path(sys.prefix), *Path(sys.prefix).glob("targets/*")]
    # Triton's copy of CUDA's headers has those that pip's runtime package lacks.
    homes.append(package.parent / "triton" / "backends" / "nvidia")
    return [home / kind for home in homes if (home / kind).is_dir()]


def units() -> list[list[Path]]:
    """Returns the sources that need libtorch, in groups that are compiled as one."""
    trainer = ROOT / "trainer"
    without_torch = ("shared_memory.cpp", "no_nccl.cpp" if torch.version.cuda else "nccl.cpp")
    distributed = [
        each for each in trainer.glob("distributed/*.cpp") if each.name not in without_torch
    ]
    loop = "catalog checkpoint/checkpoints data/loader optimizer program replica stepper"
    groups = [loop, "checkpoint/archive checkpoint/weights fused_stage models", "rank_process main"]
    return [distributed, *([trainer / f"{name}.cpp" for name in each.split()] for each in groups)]


def compile_unit(sources: list[Path]) -> None:
    includes = [PREFIX / "headers", ROOT / "trainer" / "distributed" / "gloo_headers"]
    includes[1:1] = torch_folders("include")
    includes += [folder / "torch" / "csrc" / "api" / "include" for folder in includes]
    defined = ["FMT_HEADER_ONLY", "USE_DISTRIBUTED", "USE_C10D_GLOO", "USE_C10D_NCCL"]
    command = [COMPILER, "-std=c++20", "-O2", "-w", "-fPIC", f"-I{ROOT}", f"-I{ROOT}/include"]
    command += [f"-isystem{folder}" for folder in includes] + [f"-D{name}" for name in defined]
    command += ["-c", "-xc++", "-", "-o", f"{PREFIX}/objects/{sources[0].stem}.o"]
    text = "".join(f'#include "{source}"\n' for source in sources)
    subprocess.run(command, input=text, text=True, check=True)


def link() -> None:
    folders = [PREFIX / "lib/xrun/gcc", PREFIX / "lib/xrun", PREFIX / "lib/xrun-train"]
    folders += torch_folders("lib")
    torchs = [
        "torch",
        "torch_cpu",
        "c10",
        *(["torch_cuda", "c10_cuda"] if torch.version.cuda else []),
    ]
    inputs = [*PREFIX.glob("objects/*.o")]
    inputs += [PREFIX / "lib" / f"libxrun_{name}.a" for name in ("job", "config", "base")]
    inputs += [folders[1] / "libyaml-cpp.a", folders[1] / "libxrun-boost_process.so"]
    inputs += [*folders[2].iterdir(), *folders[0].glob("libstdc++.so.6")]
    command = [COMPILER, "-pthread", *map(str, inputs), "-o", str(XRUN.with_name("xrun-train"))]
    command += [f"-L{folder}" for folder in folders] + [
        f"-Wl,-rpath,{folder}" for folder in folders
    ]
    command += ["-Wl,--disable-new-dtags,--no-as-needed", *(f"-l{name}" for name in torchs)]
    subprocess.run(command, check=True)


def build_trainer() -> str:
    if not KIT.exists():
        sys.exit(f"{KIT} is missing. Write it with './dev gpu-kit' where there is a network.")
    if not torch.compiled_with_cxx11_abi():
        sys.exit("this PyTorch has the old C++ ABI. Take version 2.7 or later.")
    shutil.rmtree(PREFIX, ignore_errors=True)
    PREFIX.mkdir()
    subprocess.run(["tar", "-xzf", KIT, "-C", PREFIX], check=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        list(pool.map(compile_unit, units()))
    link()
    version = subprocess.check_output([XRUN.with_name("xrun-train"), "--version"], text=True)
    return version.strip()
