"""Runs Python programs that use the module xrun, outside any job."""

import json
import textwrap

from harness import BUILD, PYTHON, REPOSITORY

DDP = """
    import os, xrun

    def step(lr):
        import torch
        torch.distributed.init_process_group("gloo")
        torch.manual_seed(int(os.environ["RANK"]))
        network, data = torch.nn.Linear(3, 1), torch.randn(8, 3)
        model = torch.nn.parallel.DistributedDataParallel(network)
        before = network.weight.tolist()
        loss = model(data).square().mean()
        loss.backward()
        torch.optim.SGD(model.parameters(), lr).step()
        xrun.log(step=1, loss=loss)
        torch.distributed.destroy_process_group()
        return {"rank": int(os.environ["RANK"]), "host": os.uname().nodename, "loss": loss.item(),
                "data": data.tolist(), "before": before, "after": network.weight.tolist()}

    show(xrun.launch(step, 0.1, ranks=2, gpus_per_proc=0, **%r))
"""


def start(xrun, code, python=PYTHON, as_script=True, env=None):
    """The code may call show() once, for the result."""
    code = "from json import dumps\nshow = lambda x: print('=>', dumps(x))\n" + textwrap.dedent(
        code
    )
    words = [xrun.write("app.py", code)] if as_script else ["-c", code]
    own = {"PYTHONPATH": str(REPOSITORY / "python"), "PATH": f"{BUILD}/bin:{xrun.env['PATH']}"}
    return xrun.start_command([python, "-u", *words], env=own | (env or {}))


def shown_in(output):
    [line] = [line for line in output.splitlines() if line.startswith("=> ")]
    return json.loads(line[3:])


def result_of(xrun, code, **options):
    return shown_in(start(xrun, code, **options).ends_with(0))


def assert_ranks_end_with_equal_weights(xrun, **settings):
    """Returns what the two ranks of a real DistributedDataParallel step gave."""
    first, second = result_of(xrun, DDP % settings)
    assert (first["rank"], second["rank"]) == (0, 1)
    assert first["data"] != second["data"] and first["loss"] != second["loss"]
    assert first["after"] == second["after"] != first["before"]
    [run] = xrun.runs()
    assert (run["status"], run["metrics"]) == ("succeeded", {"loss": first["loss"]})
    return first, second
