"""The trainer against Python's PyTorch, from the same weights on the same data.

Each step takes the whole training set, so that the order of samples does not matter.
"""

import copy

import pytest
import torch
from torch import nn
from torch.optim import SGD, Adam, AdamW, lr_scheduler
from training import train, write_idx

from bench.train_peers import models

pytestmark = pytest.mark.filterwarnings("ignore:`torch.jit.script` is deprecated")

SHAPE, CLASSES, SAMPLES, STEPS = (1, 32, 32), 4, 21, 3


@pytest.fixture
def data(tmp_path):
    """Inputs and labels, which are also in IDX files, as both the training and the test set."""
    torch.set_num_threads(1)
    torch.manual_seed(0)
    pixels = torch.randint(256, (SAMPLES, *SHAPE[1:]), dtype=torch.uint8)
    labels = torch.arange(SAMPLES) % CLASSES
    write_idx(tmp_path / "idx", pixels.numpy(), labels.byte().numpy())
    return (pixels[:, None] / 255 - 0.1307) / 0.3081, labels


def train_from(xrun, tmp_path, model, *overrides, steps=STEPS):
    torch.save(model.state_dict(), tmp_path / "start.pt")
    return train(
        xrun,
        *("data=mnist", "data.root=idx", "data.url=null", "data.val_fraction=0"),
        *("model.weights=start.pt", f"trainer.epochs={steps}", *overrides),
    )


def fit(model, optimizer, data, clip_norm=None, bf16=False, steps=STEPS, **loss_options):
    losses = []
    for _ in range(steps):
        optimizer.zero_grad()
        with torch.autocast("cpu", enabled=bf16):
            logits = model(data[0])
        loss = nn.functional.cross_entropy(logits.float(), data[1], **loss_options)
        loss.backward()
        if clip_norm:
            assert nn.utils.clip_grad_norm_(model.parameters(), clip_norm) > clip_norm
        optimizer.step()
        losses.append(loss.item())
    return losses


def assert_same_change(job, start, trained, tolerance=1e-3):
    """Compares how far each tensor moved, which is much stricter than comparing the tensors."""
    result = copy.deepcopy(start)
    result.load_state_dict(job.checkpoint()["state_dict"])
    states = trained.state_dict(), result.state_dict()
    for name, before in start.state_dict().items():
        expected, found = (state[name].double() - before for state in states)
        assert (found - expected).norm() <= tolerance * expected.norm(), name


@pytest.mark.parametrize(
    ("overrides", "optimizer", "options"),
    [
        ("trainer.gpus=2", lambda p: SGD(p, 0.001, momentum=0.9), {}),
        (
            "optimizer.nesterov=true optimizer.weight_decay=0.5 task.label_smoothing=0.2",
            lambda p: SGD(p, 0.001, momentum=0.9, nesterov=True, weight_decay=0.5),
            {"label_smoothing": 0.2},
        ),
        (
            "optimizer=adam optimizer.weight_decay=0.5 optimizer.beta1=0.7",
            lambda p: Adam(p, 0.001, betas=(0.7, 0.999), weight_decay=0.5),
            {},
        ),
        ("optimizer=adamw optimizer.weight_decay=2", lambda p: AdamW(p, 0.001, weight_decay=2), {}),
        *(
            # Batches of 10, 10 and 1, in buckets of one tensor: two ranks sit out the last one.
            (
                f"trainer.gpus=3 trainer.backend={backend} trainer.bucket_mb=0 batch_size=10 "
                "trainer.accumulate=3 trainer.clip_norm=0.5 optimizer.momentum=0",
                lambda p: SGD(p, 0.001),
                {"clip_norm": 0.5},
            )
            for backend in ("shm", "gloo")
        ),
    ],
    ids=["sgd", "nesterov", "adam", "adamw", "accumulate-clip-shm", "accumulate-clip-gloo"],
)
def test_optimizers(xrun, tmp_path, data, overrides, optimizer, options):
    start = models.Mlp(SHAPE, CLASSES, [16, 8])
    job = train_from(xrun, tmp_path, start, "model.hidden=[16,8]", "lr=0.001", *overrides.split())
    model = copy.deepcopy(start)
    losses = fit(model, optimizer(model.parameters()), data, **options)

    assert_same_change(job, start, model)
    assert job.values("train/loss") == pytest.approx(losses, rel=1e-5)
    logits = model(data[0])
    assert job.last("test/loss") == pytest.approx(
        nn.functional.cross_entropy(logits, data[1]).item(), rel=1e-5
    )
    assert job.last("test/accuracy") == pytest.approx(
        (logits.argmax(1) == data[1]).sum().item() / SAMPLES
    )


def tame_resnet(name):
    """With faint residual branches. At full strength, rounding alone parts two runs in a step."""
    model = models.resnet(name, SHAPE, CLASSES)
    for block in model.modules():
        if hasattr(block, "downsample"):
            nn.init.constant_(getattr(block, "bn3", block.bn2).weight, 0.05)
    return model


@pytest.mark.parametrize(
    ("overrides", "make"),
    [
        ("model=cnn model.dropout=0", lambda: models.Cnn(SHAPE, CLASSES, 0)),
        ("model=resnet18", lambda: tame_resnet("resnet18")),
        ("model=resnet50", lambda: tame_resnet("resnet50")),
    ],
    ids=["cnn", "resnet18", "resnet50"],
)
def test_models(xrun, tmp_path, data, overrides, make):
    start = make()
    job = train_from(xrun, tmp_path, start, "lr=0.001", *overrides.split())
    model = copy.deepcopy(start)
    losses = fit(model, SGD(model.parameters(), 0.001, momentum=0.9), data)

    assert job.values("train/loss") == pytest.approx(losses, rel=1e-3)
    assert_same_change(job, start, model, tolerance=0.05)
    test_loss = nn.functional.cross_entropy(model.eval()(data[0]), data[1]).item()
    assert job.last("test/loss") == pytest.approx(test_loss, rel=1e-3)


def test_torchscript_with_frozen_tied_and_unused_parameters(xrun, tmp_path, data):
    class Odd(nn.Module):
        def __init__(self):
            super().__init__()
            self.frozen = nn.Linear(32 * 32, 8).requires_grad_(False)
            self.norm = nn.BatchNorm1d(8)
            self.first, self.tied = nn.Linear(8, 8), nn.Linear(8, 8)
            self.tied.weight = self.first.weight
            self.last = nn.Linear(8, CLASSES)
            self.unused = nn.Linear(2, 2)

        def forward(self, x):
            x = self.first(self.norm(self.frozen(x.flatten(1))))
            return self.last(self.tied(x.tanh()))

    start = Odd()
    torch.jit.script(copy.deepcopy(start).eval()).save(tmp_path / "odd.pt")
    overrides = ("model=torchscript", "model.path=odd.pt", "trainer.bucket_mb=0")
    job = train_from(xrun, tmp_path, start, *overrides)
    model = copy.deepcopy(start)
    fit(model, SGD(model.parameters(), 0.1, momentum=0.9), data)

    assert_same_change(job, start, model)
    test_loss = nn.functional.cross_entropy(model.eval()(data[0]), data[1]).item()
    assert job.last("test/loss") == pytest.approx(test_loss, rel=1e-4)


def test_bf16_computes_what_autocast_does(xrun, tmp_path, data):
    start = models.Mlp(SHAPE, CLASSES, [128])
    job = train_from(xrun, tmp_path, start, "trainer.precision=bf16", "lr=0.01")

    def distance(bf16):
        model = copy.deepcopy(start)
        fit(model, SGD(model.parameters(), 0.01, momentum=0.9), data, bf16=bf16)
        return (job.checkpoint()["state_dict"]["layers.0.weight"] - model.layers[0].weight).norm()

    assert distance(bf16=True) < distance(bf16=False) / 4


@pytest.mark.parametrize(
    ("overrides", "make"),
    [
        (
            "schedule=step schedule.every_epochs=2 schedule.gamma=0.5",
            lambda o: lr_scheduler.StepLR(o, step_size=4, gamma=0.5),
        ),
        (
            "schedule=cosine schedule.warmup_steps=4 schedule.final=0.1",
            lambda o: lr_scheduler.SequentialLR(
                o,
                [
                    lr_scheduler.LinearLR(o, start_factor=1 / 4, total_iters=3),
                    lr_scheduler.CosineAnnealingLR(o, T_max=8, eta_min=0.001),
                ],
                milestones=[4],
            ),
        ),
    ],
    ids=["step", "cosine"],
)
def test_schedules(xrun, overrides, make):
    two_steps_an_epoch = ("batch_size=1000", "trainer.epochs=6", "trainer.log_every=1")
    job = train(xrun, "lr=0.01", *two_steps_an_epoch, *overrides.split())
    optimizer = SGD([torch.zeros(1, requires_grad=True)], 0.01)
    scheduler, rates = make(optimizer), []
    for _ in range(12):
        rates += scheduler.get_last_lr()
        optimizer.step()
        scheduler.step()
    assert job.values("lr") == pytest.approx(rates)


def test_weights_must_fit_unless_told_otherwise(xrun, tmp_path):
    other = models.Mlp((1, 8, 8), 3, [128])
    torch.save({"model": dict(other.named_parameters()), "epoch": 3}, tmp_path / "other.pt")

    refused = train(xrun, "model.weights=other.pt", succeeds=False)
    assert "its layers.1.weight is [3, 128], not [10, 128]" in refused.log
    assert "model.strict=false" in refused.log

    job = train(xrun, "model.weights=other.pt", "model.strict=false", "lr=0", "trainer.epochs=1")
    assert torch.equal(job.checkpoint()["state_dict"]["layers.0.weight"], other.layers[0].weight)
