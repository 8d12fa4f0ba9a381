"""A GPU target's worker processes, with real CPU stages standing where the GPU's would."""

import os
import signal
import subprocess
import sys
from dataclasses import dataclass, replace

import psutil
import pytest
from PIL import Image

from postmood import Failure, Pipeline, Post, PostmoodError
from postmood.backends.cpu import Cpu
from postmood.core.stages import TEXT_ENCODER
from tests.helpers import EXAMPLES, largest_difference

before_text_encoder = []


@dataclass(frozen=True)
class WithWorkers(Cpu):
    """The stages run in this process while a worker waits, so a test can act in the middle of a batch."""

    is_gpu = True

    def load_stage(self, folder, spec, threads):
        stage = super().load_stage(folder, spec, threads)

        def run(inputs):
            for action in before_text_encoder if spec is TEXT_ENCODER else ():
                action(inputs)
            return stage(inputs)

        return run


def workers_of(pid=None):
    children = [child for child in psutil.Process(pid).children() if child.status() != psutil.STATUS_ZOMBIE]
    return [child for child in children if "postmood.inference.workers" in child.cmdline()]


def kill_workers():
    for worker in workers_of():
        worker.kill()


@pytest.fixture(scope="module")
def opened():
    with Pipeline(target=WithWorkers(), workers=2, batch_size=2) as pipeline:
        yield pipeline


@pytest.fixture
def pooled(opened):
    yield opened
    before_text_encoder.clear()


def assert_same(outcomes, expected):
    assert [(one.id, one.ocr_text) for one in outcomes] == [(one.id, one.ocr_text) for one in expected]
    assert largest_difference(outcomes, expected) < 1e-4


def test_workers_answer_as_one_process_does(pooled, pipeline, example_posts):
    posts = [*example_posts, Post(id=lambda: "no pickle", image=Image.open(EXAMPLES / "notice.png").copy())]
    bad = [Failure("row 7", "unreadable"), Post(id="junk", image=b"junk"), Post(id="missing", image="missing.jpg")]
    outcomes = list(pooled.predict_many([*bad, *posts]))
    assert outcomes[:3] == pipeline.predict_batch(bad)
    assert_same(outcomes[3:], pipeline.predict_batch(posts))
    assert workers_of()


def test_a_worker_killed_in_the_middle_of_a_batch_costs_no_post(pooled, pipeline, caplog):
    posts = [Post(id=n, text=f"what a fine day number {n}") for n in range(6)]
    before_text_encoder.append(lambda _: (before_text_encoder.clear(), kill_workers()))
    assert_same(list(pooled.predict_many(posts)), pipeline.predict_batch(posts))
    assert "A worker process ended" in caplog.text


def test_a_post_that_kills_every_worker_fails_alone(pooled, pipeline):
    deadly, harmless = Post(id="deadly", text="word " * 30), Post(id="harmless", text="lovely")
    before_text_encoder.append(lambda inputs: inputs["text_length"].max() > 30 and kill_workers())
    failure, result = pooled.predict_batch([deadly, harmless])
    assert failure == Failure("deadly", "2 worker processes in a row ended while they scored this post")
    assert_same([result], pipeline.predict_batch([harmless]))


def test_a_pipeline_goes_on_after_ctrl_c_in_the_middle_of_a_batch(pooled, pipeline):
    post = Post(text="interrupted, and then answered")
    before_text_encoder.append(lambda _: signal.raise_signal(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        pooled.predict_batch([replace(post, text="never answered")])
    before_text_encoder.clear()
    assert_same(pooled.predict_batch([post]), pipeline.predict_batch([post]))


def test_closing_ends_the_workers():
    others = set(workers_of())
    with Pipeline(target=WithWorkers(), workers=2) as pipeline:
        assert len(set(workers_of()) - others) == 2
    assert set(workers_of()) == others
    with pytest.raises(PostmoodError, match="closed"):
        pipeline.predict(text="too late")


UNGUARDED_SCRIPT = """
import itertools
from postmood import Pipeline, Post
from postmood.backends.cpu import Cpu

class WithWorkers(Cpu):
    is_gpu = True

print("started", flush=True)
for result in Pipeline(target=WithWorkers(), workers=2).predict_many(Post(text=f"good {n}") for n in itertools.count()):
    print("scored", flush=True)
"""


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL], ids=["Ctrl-C", "kill -9"])
def test_a_script_needs_no_main_guard_and_leaves_no_worker_behind(pipeline, tmp_path, ending):
    (tmp_path / "script.py").write_text(UNGUARDED_SCRIPT)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, tmp_path / "script.py"], start_new_session=True, **pipes) as script:
        try:
            assert [script.stdout.readline(), script.stdout.readline()] == ["started\n", "scored\n"]
            assert len(workers_of(script.pid)) == 2
        finally:
            os.killpg(script.pid, ending)  # A terminal signals the whole group.
        # The workers write to the script's standard error, so it closes only when all of them have ended.
        output, errors = script.communicate(timeout=300)
    assert script.returncode == -ending and "started" not in output
    assert errors.count("Traceback") == errors.count("KeyboardInterrupt") == (ending == signal.SIGINT)
