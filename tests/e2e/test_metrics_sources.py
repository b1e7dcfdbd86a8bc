"""Event files as TensorBoard's own classes write them. CSV logs are in test_lightning.py."""

import io
import json

import pytest
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary import Writer
from tensorboard.summary.writer.record_writer import RecordWriter
from tensorboard.util.tensor_util import make_tensor_proto

EVENTS = "events.out.tfevents.1.host.2.0"


def record(step, tag, value=None, **other):
    entry = Summary.Value(tag=tag, simple_value=value, **other)
    data = io.BytesIO()
    RecordWriter(data).write(Event(step=step, summary=Summary(value=[entry])).SerializeToString())
    return data.getvalue()


class RunningJob:
    """A job that only waits, so that a test can write in its directory between two looks."""

    def __init__(self, xrun):
        self.xrun = xrun
        xrun.start("run", "--", "sh", "-c", "touch up; exec sleep 600")
        xrun.wait_for_files("up")
        (self.dir,) = xrun.job_dirs()

    def append(self, name, *chunks):
        (self.dir / name).parent.mkdir(parents=True, exist_ok=True)
        with (self.dir / name).open("ab") as file:
            file.writelines(chunks)

    def metrics(self):
        return self.xrun.show()["metrics"]


@pytest.fixture
def job(xrun):
    return RunningJob(xrun)


def test_only_scalars_count(job):
    writer = Writer(str(job.dir / "new_style"))
    writer.add_scalar("tensor", 0.25, step=1)
    writer.close()
    job.append(
        f"tb/{EVENTS}",
        record(0, "hp_metric", -1),
        record(1, "zero", 0),
        record(1, "double", tensor=make_tensor_proto(0.1, dtype="float64")),
        record(1, "vector", tensor=make_tensor_proto([1.0], dtype="float32")),
        record(1, "text", tensor=make_tensor_proto("four")),
        record(1, "image", image=Summary.Image(encoded_image_string=bytes(3 << 20))),
        *(record(step, "loss", step / 2) for step in range(20_000)),
    )
    assert job.metrics() == {"tensor": 0.25, "zero": 0, "double": 0.1, "loss": 9999.5}


def test_a_torn_record_waits_and_a_damaged_one_is_left_out(job):
    second = record(2, "a", 2)
    job.append(EVENTS, record(1, "a", 1), second[:-3])
    assert job.metrics() == {"a": 1}
    damaged = record(3, "bad", 3).replace(b"bad", b"mad")
    job.append(EVENTS, second[-3:], damaged, record(4, "b", 4), b"\xff" * 100)
    assert job.metrics() == {"a": 2, "b": 4}


def test_the_folders_of_ranks_are_repeats_and_their_mean_is_marked(job):
    job.append(f"tb/version_10/{EVENTS}", record(5, "c", 3))
    job.append(f"tb/version_9/{EVENTS}", record(5, "c", 9))
    assert job.metrics() == {"c": 6, "version_9/c": 9, "version_10/c": 3}
    for look in (("show", "last"), ("ls", "--columns", "c")):
        assert "6 (mean of 2)" in job.xrun(*look).stdout


def test_many_folders_and_images_hide_no_metric(job):
    for number in range(300):
        (job.dir / f"a{number}").mkdir()
    for number in range(20_000):
        (job.dir / "a0" / f"{number}.png").touch()
    job.append("z/logs/metrics.csv", b"step,a\n1,2\n")
    assert job.metrics() == {"a": 2}


@pytest.mark.parametrize(("name", "text"), [
    ("metrics.csv", "step,a\n1,5\n2,7"),
    ("metrics.csv", "\ufeffStep, a\r\n1, 5\r\n\r\n2, 7\r\n"),
    ("Metrics.CSV", "My results\n\nstep;a\n1;5\n2;7\n"),
    ("metrics.csv", "step\ta\n1\t5\n2\t7\n"),
    ("metrics.jsonl", '\ufeff{"step": 1, "a": 5}\r\n\r\n{"Step": 2, "a": 7}'),
])  # fmt: skip
def test_a_log_as_programs_write_it_gives_what_a_clean_one_gives(xrun, name, text):
    (xrun.folder / "made").write_bytes(text.encode())
    xrun("run", "--", "sh", "-c", f"cp made $XRUN_OUTPUT_DIR/{name}")
    query = "SELECT key, min, last, last_step FROM metrics WHERE key NOT LIKE 'system/%'"
    row = json.loads(xrun("sql", "--json", query).stdout)
    assert row == {"key": "a", "min": 5, "last": 7, "last_step": 2}


def test_writers_for_splits_keep_their_tags_apart(job):
    job.append(f"tb/train/{EVENTS}", record(1, "loss", 1), record(1, "train/lr", 2))
    job.append(f"tb/val/{EVENTS}", record(1, "loss", 3))
    assert job.metrics() == {"train/loss": 1, "train/lr": 2, "val/loss": 3}
