"""What the server can be asked to do with its engine: score posts, explain one, or answer a probe."""

import json
import secrets
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from postmood.core.errors import PostError, PostmoodError, needs_extra
from postmood.core.posts import Failure, Post, Result
from postmood.core.protocol import EXPLANATION, SAMPLES, SEED, results_to_tensors, text_column
from postmood.core.stages import Arrays
from postmood.examples import PROBE_IMAGE
from postmood.explanation.result import DEFAULT_SAMPLES
from postmood.inference.engine import Engine
from postmood.preprocess.prepare import PreparedPost
from postmood.serving.models.admission import Admission, Ticket
from postmood.serving.models.answer_cache import AnswerCache
from postmood.serving.models.cost import cost_of
from postmood.serving.models.requests import Row


@dataclass(frozen=True)
class Task:
    """One admitted request. Each public method gives its outputs."""

    engine: Engine
    admission: Admission
    ticket: Ticket
    rows: list[Row]

    def predict(self, answers: AnswerCache, keys: list[bytes]) -> Arrays:
        def result_of(number: int) -> Result:
            try:
                result = answers.get(keys[number]) or self._result(self.rows[number].post())
            except PostError as error:  # A Triton error covers a whole request, so it names the row.
                raise PostError(f"row {number}: {error}" if len(keys) > 1 else str(error)) from None
            answers.put(keys[number], result)
            return result

        return results_to_tensors(self.admission.map(self.ticket, result_of, range(len(keys))))

    def explain(self, parameters: Mapping[str, Any]) -> Arrays:
        samples, seed = parameters.get(SAMPLES, DEFAULT_SAMPLES), parameters.get(SEED, 0)
        if len(self.rows) > 1:
            raise PostmoodError("a request for an explanation must hold one post")
        post = self.rows[0].post()

        def work() -> Arrays:
            with needs_extra("explain"):
                from postmood.explanation.explainer import explain
                from postmood.explanation.lime_weights import Sampling

            sampling = Sampling(samples, seed, self.admission.posts_at_once, cancelled=lambda: self.ticket.is_abandoned)
            fields = explain(post, self.engine, sampling).to_dict(with_picture=True)
            return {EXPLANATION.name: text_column([json.dumps(fields)])}

        return self.admission.run(self.ticket, cost_of(post), work, is_explanation=True)

    def probe(self) -> Arrays:
        return results_to_tensors([self.admission.run(self.ticket, 0, self._probe_result)])

    def _result(self, post: Post) -> Result:
        [outcome] = self.admission.run(self.ticket, cost_of(post), lambda: self.engine.predict([post]))
        if isinstance(outcome, Failure):
            raise PostError(outcome.error)
        return outcome

    def _probe_result(self) -> Result:
        """Run every stage of every checkpoint. Routing is left out, so a checkpoint's language does not matter."""
        engine = self.engine
        [post] = engine.read_images([engine.prepare(Post(image=PROBE_IMAGE, text=f"probe {secrets.token_hex(6)}"))])
        if not isinstance(post, PreparedPost) or not post.ocr_text:
            raise RuntimeError("OCR cannot read the probe's image")
        results = []
        for classifier in engine.classifiers:
            [(outcome, _)] = classifier().classify([post])
            if isinstance(outcome, Failure) or not 0.99 < sum(outcome.probabilities.values()) < 1.01:
                raise RuntimeError(f"the answer to a probe is not sound: {outcome}")
            results.append(outcome)
        return results[0]
