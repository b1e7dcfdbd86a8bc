"""The trainer's data sources."""

import functools
import gzip
import hashlib
import http.server
import os
import ssl
import threading
from pathlib import Path

import numpy as np
import pytest
import torch
from harness import output_of
from PIL import Image
from training import train, write_idx, write_images

pytestmark = pytest.mark.filterwarnings(
    "ignore:`torch.jit.script` is deprecated", "ignore:Palette images"
)

SMALL = ("trainer.epochs=1", "lr=0.001")


def write_small_idx(folder, suffix=""):
    pixels = np.random.default_rng(0).integers(256, size=(20, 6, 6), dtype=np.uint8)
    write_idx(folder, pixels, np.arange(20, dtype=np.uint8) % 2, suffix)


def serve_over_tls(server, certificate):
    request = ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=mirror"]
    request += ["-addext", "subjectAltName=IP:127.0.0.1"]
    key = certificate.with_suffix(".key")
    output_of("openssl", *request, "-keyout", key, "-out", certificate)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    server.socket = context.wrap_socket(server.socket, server_side=True)


@pytest.fixture
def mirror(tmp_path, request):
    """The overrides that download MNIST from a local server, and what it was asked for."""
    write_small_idx(tmp_path / "served", ".gz")
    requests = []

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_request(self, *_):
            requests.append(self.path)

    handler = functools.partial(Handler, directory=tmp_path / "served")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        scheme = getattr(request, "param", "http")
        if scheme == "https":
            serve_over_tls(server, tmp_path / "mirror.crt")
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        sums = [
            f"data.md5.{file.stem}='{hashlib.md5(file.read_bytes()).hexdigest()}'"
            for file in (tmp_path / "served").iterdir()
        ]
        url = f"data.url={scheme}://127.0.0.1:{server.server_port}"
        yield (
            ["data=mnist", "data.root=mnist", url, "launcher.env.no_proxy=127.0.0.1", *sums],
            requests,
        )
        server.shutdown()


def test_one_of_several_ranks_downloads_each_file_once(xrun, mirror):
    overrides, requests = mirror
    train(xrun, *overrides, *SMALL, "trainer.gpus=3")
    train(xrun, *overrides, *SMALL)
    assert len(requests) == len(set(requests)) == 4


@pytest.mark.parametrize("mirror", ["https"], indirect=True)
def test_a_download_trusts_the_certificates_of_the_machine_that_it_runs_on(xrun, mirror):
    xrun.env.pop("SSL_CERT_FILE", None)
    assert "certificate" in train(xrun, *mirror[0], *SMALL, succeeds=False).log
    script = 'mount --bind mirror.crt /etc/ssl/certs/ca-certificates.crt && exec "$@"'
    xrun.prefix = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh"]
    train(xrun, *mirror[0], *SMALL)


def test_a_download_with_the_wrong_checksum_is_not_kept(xrun, tmp_path, mirror):
    (tmp_path / "served/train-images-idx3-ubyte.gz").write_text("<html>Please log in</html>")
    job = train(xrun, *mirror[0], succeeds=False)
    assert "train-images-idx3-ubyte.gz has the MD5 checksum" in job.log
    assert not list((tmp_path / "mnist").glob("*ubyte*"))


@pytest.mark.parametrize(
    ("suffix", "message"),
    [
        ("", " holds 710 bytes of data, but its header says 720"),
        (".gz", ".gz: the gzip data is damaged"),
    ],
)
def test_an_idx_file_that_is_cut_short_is_named(xrun, tmp_path, suffix, message):
    write_small_idx(tmp_path / "idx", suffix)
    file = tmp_path / f"idx/t10k-images-idx3-ubyte{suffix}"
    file.write_bytes(file.read_bytes()[:-10])
    job = train(xrun, "data=mnist", "data.root=idx", "data.url=null", succeeds=False)
    assert f"t10k-images-idx3-ubyte{message}" in job.log


@pytest.mark.skipif(
    not Path("/usr/share/datasets/fashion-mnist").exists() and not os.environ.get("CI"),
    reason="needs dataset-fashion-mnist",
)
def test_debians_fashion_mnist_is_found(xrun):
    job = train(xrun, "data=fashion_mnist", "data.url=null", "lr=0.02", "trainer.max_steps=300")
    assert "54000 samples to train, 6000 to validate, 10000 to test" in job.log
    assert job.last("test/accuracy") > 0.75


class Recorder(torch.nn.Module):
    """A model that keeps its first batch in a buffer, where a checkpoint shows it."""

    def __init__(self, *shape):
        super().__init__()
        self.logits = torch.nn.Parameter(torch.zeros(10))
        self.register_buffer("seen", torch.zeros(shape))

    def forward(self, x, outputs: int = 2):
        if self.training:
            self.seen.copy_(x)
        return self.logits[:outputs].expand(x.size(0), outputs)


def inputs_seen(xrun, tmp_path, shape, *overrides):
    torch.jit.script(Recorder(*shape)).save(tmp_path / "recorder.pt")
    model = ("model=torchscript", "model.path=recorder.pt", "trainer.max_steps=1")
    job = train(xrun, *model, "data.val_fraction=0", *overrides)
    return job.checkpoint()["state_dict"]["seen"]


def test_augmentation_shifts_and_mirrors(xrun, tmp_path):
    pixels = np.zeros((200, 8, 8), np.uint8)
    pixels[:, 4, 1] = 255
    write_idx(tmp_path / "idx", pixels, np.arange(200, dtype=np.uint8) % 2)
    data = ("data=mnist", "data.root=idx", "data.url=null", "data.mean=0", "data.std=1")
    augment = ("data.augment.shift=1", "data.augment.flip=true", "batch_size=200")
    seen = inputs_seen(xrun, tmp_path, (200, 1, 8, 8), *data, *augment)
    places = [tuple(place) for place in seen.nonzero()[:, 2:].tolist()]
    assert len(places) == 200
    assert set(places) == {(y, x) for y in (3, 4, 5) for x in (0, 1, 2, 5, 6, 7)}


def test_images_of_every_kind_become_what_pillow_makes_of_them(xrun, tmp_path):
    kinds = ["RGB.jpg", "L.JPEG", "CMYK.jpeg", "RGB.png", "L.png", "P.png", "RGBA.png", "1.png"]
    random, expected = np.random.default_rng(0), []
    for number, name in enumerate(kinds):
        width, height = [(40, 90), (7, 5)][number % 2]
        pixels = random.integers(256, size=(height, width, 4), dtype=np.uint8)
        path = tmp_path / "images" / "ab"[number % 2] / name
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).convert(path.stem).save(path)
        side = min(width, height) * 0.875
        box = ((width - side) / 2, (height - side) / 2, (width + side) / 2, (height + side) / 2)
        image = Image.open(path).convert("RGB").resize((12, 12), Image.Resampling.BILINEAR, box)
        expected.append(torch.tensor(np.array(image)).permute(2, 0, 1))
    (tmp_path / "images/a/._RGB.jpg").write_text("what macOS adds")

    data = ("data=image_folder", "data.root=images", "data.size=12", "data.test_fraction=0")
    plain = ("data.augment.least_area=null", "data.augment.flip=false")
    seen = inputs_seen(xrun, tmp_path, (len(kinds), 3, 12, 12), *data, *plain)
    mean, std = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    for name, image in zip(kinds, expected, strict=True):
        assert ((seen * std + mean) * 255 - image).abs().amax((1, 2, 3)).min() < 2, name


def test_imagenets_and_tiny_imagenets_layouts_give_the_same_run(xrun, tmp_path):
    write_images(tmp_path / "big/train/{label}", 24)
    write_images(tmp_path / "big/val/{label}", 6)
    write_images(tmp_path / "tiny/train/{label}/images", 24)
    write_images(tmp_path / "tiny/test/images", 2)
    annotations = write_images(tmp_path / "tiny/val/images", 6)
    lines = [f"{name}\t{label}\t0\t0\t9\t9\n" for name, label in annotations]
    (tmp_path / "tiny/val/val_annotations.txt").write_text("".join(lines))

    overrides = ("data=image_folder", "data.size=8", "batch_size=4", "lr=0.001", "trainer.epochs=3")
    big = train(xrun, *overrides, "data.root=big", "trainer.loader_threads=0")
    tiny = train(xrun, *overrides, "data.root=tiny", "trainer.loader_threads=3")
    assert "22 samples to train, 6 to validate, 2 to test" in tiny.log
    assert tiny.hashes == big.hashes
    assert tiny.last("val/loss") == pytest.approx(big.last("val/loss"), abs=1e-6)
    assert tiny.last("val/accuracy") == 1
    assert tiny.checkpoint()["data"]["classes"] == ["blue", "red"]


def test_a_class_may_be_named_train(xrun, tmp_path):
    write_images(tmp_path / "images/{label}", 20)
    (tmp_path / "images/red").rename(tmp_path / "images/train")
    overrides = ("data=image_folder", "data.root=images", "data.size=8", *SMALL)
    assert "16 samples to train" in train(xrun, *overrides).log
    (tmp_path / "images/blue").rename(tmp_path / "images/test")
    assert "at least 2 classes" in train(xrun, *overrides, succeeds=False).log


def test_an_image_that_is_cut_short_is_named(xrun, tmp_path):
    write_images(tmp_path / "images/{label}", 6)
    file = next((tmp_path / "images/red").iterdir())
    file.write_bytes(file.read_bytes()[:-30])
    job = train(
        xrun, "data=image_folder", "data.root=images", "data.size=8", *SMALL, succeeds=False
    )
    assert f"cannot decode images/red/{file.name}: Premature end" in job.log


def test_regression_on_a_german_spreadsheet(xrun, tmp_path):
    random = np.random.default_rng(0)
    lines = ["Häuser 2024;;;", ";;;", "Nr;Preis;Fläche;Lage"]
    for number in range(400):
        area, place = random.uniform(30, 200), random.choice(["Stadt", "Land"])
        price = 2000 * area + 90_000 * (place == "Stadt")
        row = f"H{number};{price:,.2f} €;{area:.1f};{place}"
        lines.append(row.translate(str.maketrans(".,", ",.")))
    (tmp_path / "houses.csv").write_text("\r\n".join(lines), encoding="utf-8-sig")

    data = ("data=csv", "data.path=houses.csv", "data.objective=regression", "data.target=Preis")
    assert "houses.csv:4: column 'Nr' has 'H0'" in train(xrun, *data, succeeds=False).log
    job = train(xrun, *data, "data.ignore=[Nr]", "data.categorical=[Lage]", "lr=0.02")
    assert 10 < job.last("test/mae") < 3000
    described = job.checkpoint()["data"]
    assert [i["name"] for i in described["inputs"]] == ["Fläche", "Lage=Land", "Lage=Stadt"]
    assert described["target"]["mean"] == pytest.approx(275_000, rel=0.05)


def test_a_csv_file_is_read_in_the_encoding_that_is_named(xrun, tmp_path):
    rows = "x,kind\n" + "".join(f"{x},{'tea' if x < 10 else 'café'}\n" for x in range(20))
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(rows.encode("cp1252")))
    data = ("data=csv", "data.path=t.csv.gz", "trainer.epochs=1")
    log = train(xrun, *data, succeeds=False).log
    assert "t.csv.gz:12: this line is not UTF-8; correct it, or set data.encoding" in log
    job = train(xrun, *data, "data.encoding=windows-1252")
    assert job.checkpoint()["data"]["classes"] == ["café", "tea"]


def test_classification_with_fewer_validation_samples_than_ranks(xrun, tmp_path):
    rows = [f"{x},{'low' if x < 0 else 'high'}" for x in [*range(-20, -10), *range(10, 20)]]
    (tmp_path / "signs.csv").write_text("\n".join(rows))
    data = ("data=csv", "data.path=signs.csv", "data.val_fraction=0.1", "trainer.epochs=3")
    alone, three = (train(xrun, *data, f"trainer.gpus={ranks}") for ranks in (1, 3))
    assert "2 to validate" in three.log
    assert three.last("val/loss") == pytest.approx(alone.last("val/loss"), rel=1e-4)
    assert three.last("test/accuracy") == 1


def test_amounts_are_not_taken_for_classes(xrun, tmp_path):
    (tmp_path / "t.csv").write_text("x,price\n" + "".join(f"{x},{x * 7}\n" for x in range(30)))
    job = train(xrun, "data=csv", "data.path=t.csv", succeeds=False)
    assert "column 'price' has 30 different values in 30 rows" in job.log
