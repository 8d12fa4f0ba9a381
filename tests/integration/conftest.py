import csv
import shutil
import subprocess

import pytest
from PIL import Image, features
from tritonclient.grpc import InferenceServerClient

from benchmarks.synthetic_memes import SCRIPTS, draw_meme
from loadtest.workload import load_posts
from postmood import Client, Pipeline
from postmood.backends.targets import CPU
from postmood.core.checkpoint import DEFAULT_MODELS, Checkpoint, find_checkpoints
from postmood.core.protocol import Endpoints
from postmood.examples import POSTS_FILE
from postmood.inference.ocr import tesseract
from postmood.network.model import Network
from postmood.preprocess.tokens import TextTokenizer
from postmood.serving.repository import export_repository
from postmood.serving.supervisor.server import running_server
from tests.helpers import EXAMPLES, SMALL, encoded, postmood, recipe_options


@pytest.fixture(scope="session")
def real_posts(real_data):
    return load_posts(real_data / "mvsa-single-sample")


@pytest.fixture(scope="session")
def example_posts():
    return load_posts(POSTS_FILE)


@pytest.fixture(scope="session")
def meme():
    fonts = subprocess.check_output(["fc-list"], text=True) if shutil.which("fc-list") else ""
    has_fonts = "Noto Sans Bengali" in fonts and "NanumGothic" in fonts and features.check("raqm")
    if not has_fonts or len(tesseract.installed_models()) <= len(tesseract.MODELS):
        pytest.skip("needs the Tesseract models and the fonts that .ci/run installs")
    photograph = Image.open(EXAMPLES / "hills.jpg")
    return lambda caption, style="outlined", script="Bengali": encoded(
        draw_meme(caption, photograph, SCRIPTS[script]["fonts"][0], style), "JPEG"
    )


@pytest.fixture(scope="session")
def topics_file(tmp_path_factory):
    """Forty posts that a small model learns in seconds, from either modality."""
    folder = tmp_path_factory.mktemp("posts")
    topics = {"food": ("red", "pizza soup cake bread"), "sport": ("blue", "tennis football rugby golf")}
    with (folder / "posts.csv").open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["image", "text", "label"])
        for label, (colour, words) in topics.items():
            Image.new("RGB", (64, 64), colour).save(folder / f"{colour}.png")
            for word in words.split():
                writer.writerows([f"{colour}.png", f"{start} {word}", label] for start in ("my", "more", "great", "no"))
                writer.writerow(["", word, label])
    return folder / "posts.csv"


@pytest.fixture(scope="session")
def topics_model(topics_file, tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained") / "topics"
    run = postmood("train", topics_file, *recipe_options(*SMALL), "-o", folder)
    assert run.returncode == 0, run.stderr
    return Checkpoint.find(folder)


@pytest.fixture(scope="session")
def base():
    return Checkpoint.find("base")


@pytest.fixture(scope="session")
def default_models():
    return find_checkpoints(DEFAULT_MODELS)


@pytest.fixture(scope="session")
def network(base):
    return Network.load(base)


@pytest.fixture(scope="session")
def base_tokenizer(base, network):
    return TextTokenizer(network.tokenizer_json(), base.manifest)


@pytest.fixture(scope="session")
def pipeline():
    with Pipeline() as opened:
        yield opened


@pytest.fixture(scope="session")
def fp32_pipeline():
    with Pipeline(target="cpu-fp32") as opened:
        yield opened


@pytest.fixture(scope="session")
def repository(default_models, tmp_path_factory):
    """Moved after its export, as a deployed one is."""
    folder = tmp_path_factory.mktemp("repository")
    export_repository(default_models, CPU, folder / "exported", cores=2)
    return (folder / "exported").rename(folder / "moved")


@pytest.fixture(scope="session")
def started(repository, tmp_path_factory):
    endpoints = Endpoints.on_free_ports()
    with pytest.MonkeyPatch.context() as patch:  # an exported repository needs no cache and no hub
        for name in ("POSTMOOD_CACHE", "HF_HOME"):
            patch.setenv(name, str(tmp_path_factory.mktemp("empty")))
        patch.setenv("HF_HUB_OFFLINE", "1")
        with running_server(repository, endpoints) as running:
            patch.undo()
            yield running, endpoints


@pytest.fixture(scope="session")
def server(started):
    return started[1]


@pytest.fixture
def triton(server):
    with InferenceServerClient(server.grpc) as opened:
        yield opened


@pytest.fixture(scope="session")
def client(server):
    with Client(server.grpc) as opened:
        yield opened


@pytest.fixture(scope="session")
def http_client(server):
    with Client(server.http) as opened:
        yield opened
