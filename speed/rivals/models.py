"""Each model beside its plain twin, which is also the tests' oracle."""

import importlib.util
from functools import partial

import numpy as np

from benchmarks import attention, counts, stacks, transformer
from benchmarks.texts import text_file
from benchmarks.twins.attention import guided_scan
from benchmarks.twins.ngram import unique_ngram
from benchmarks.twins.stack import count_head, gated_loop
from substrates import text
from substrates.stacks.stack import Stack


class _Race:
    """`prepared` gives the call that is timed. It is made once, since no call uses it up."""

    params, param_names = (["ours", "twin"],), ("code",)
    call = None

    def setup(self, *params):
        self.call = self.call or self.prepared(*params)

    def time_call(self, *params):
        self.call()


class NGram(_Race):
    """From a file to bits per character."""

    scale = 10_000_000

    def prepared(self, code):
        self.path = text_file(self.scale)
        return (
            partial(counts.score, self.path, "ngram", self.scale) if code == "ours" else self.twin
        )

    def twin(self):
        train, held_out = text.split(self.path, self.scale, counts.HELD_OUT)
        settings = (counts.SETTINGS[name] for name in ("order", "ngram_alpha", "backoff"))
        text.bits_per_character(unique_ngram(train, *settings), held_out)


class GatedStack(_Race):
    def prepared(self, code):
        learn = Stack.learn if code == "ours" else gated_loop
        train = text.read(text_file(12_600), 12_600)
        return lambda: learn(Stack(*stacks.ARMS["gated"], seed=0), train)


class CountHead(_Race):
    def prepared(self, code):
        ours = stacks.WinnerCounts()
        ours.setup(18_000)
        if code == "ours":
            return partial(ours.time_count_and_predict, 18_000)
        return partial(count_head, ours.stack, ours.train, ours.held_out, range(9), 0.05, 0.4)


class GuidedScan(_Race):
    """At the source's scale. The twin is handed its random draws, and we make our own."""

    def prepared(self, code):
        train = text.split(text_file(200_000), 200_000, 0).train
        if code == "ours":
            return partial(attention.trained, train)
        columns, buckets, rng = attention.COLUMNS, attention.BUCKETS, np.random.default_rng(0)
        shape = len(train), columns.columns
        explores = rng.random(shape) < columns.exploration
        explored = (explores * rng.integers(1, columns.menu + 1, shape)).tolist()
        values, steps = 1e-6 * rng.random((buckets, columns.columns, columns.menu)), train.tolist()
        return lambda: guided_scan(
            steps, columns, buckets, attention.LEAK, values.tolist(), explored
        )


class ConceptTransformer(_Race):
    """Ten training steps with concepts; the twin is compiled by JAX. One thread each."""

    def prepared(self, code):
        backend = "numba" if code == "ours" else "jax"
        return transformer.compiled_training(16, concepts=True, backend=backend).advance


class Transformer(_Race):
    """Ten training steps of the dense model; the twin is eager PyTorch. One thread each."""

    params, param_names = (["ours", "twin"], transformer.WIDTHS), ("code", "width")

    def prepared(self, code, width):
        if not importlib.util.find_spec("torch"):
            raise NotImplementedError("needs torch")
        ours = transformer.compiled_training(width, concepts=False)
        if code == "ours":
            return ours.advance
        import torch

        from benchmarks.twins.transformer import EagerTransformer

        torch.set_num_threads(1)
        twin = EagerTransformer(ours.weights, ours.recipe.context, ours.recipe.clip)
        plan = ours.plan(np.arange(1, 11))
        return partial(twin.advance, plan.batch, plan.rate)
