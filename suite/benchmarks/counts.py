"""The count models, each from a file to its bits per character."""

import time
import tomllib
import tracemalloc
from pathlib import Path

from substrates import text
from substrates.experiments.growth import trained

from .texts import generated, text_file

_CLAIMS = Path(__file__).parents[2] / "claims" / "growth.toml"
SETTINGS = tomllib.loads(_CLAIMS.read_text())["experiment"]["scaling"]["params"]
HELD_OUT = SETTINGS.pop("held_out")


def score(path, model, scale):
    train, held_out = text.split(path, scale, HELD_OUT)
    return text.bits_per_character(trained(model, train, **SETTINGS).predict, held_out)


class CountModels:
    params = (["ngram", "kneser-ney", "fixed", "growable"], [200_000, 2_000_000])
    param_names = ("model", "scale")

    def setup(self, model, scale):
        self.path = text_file(scale)
        score(self.path, model, 50_000)

    def time_train_and_score(self, model, scale):
        score(self.path, model, scale)

    def peakmem_train_and_score(self, model, scale):
        score(self.path, model, scale)


class HundredMillion:
    """Ten times the text: a ratio of 1 is growth in step with the text, or with what is stored.

    It takes a minute and 3.5 GB, so `setup_cache` measures once for all the ratios.
    """

    params = (["ngram", "kneser-ney", "fixed", "growable"],)
    param_names = ("model",)
    timeout = 900
    unit = "100M over 10M"

    def setup_cache(self):
        symbols = text.encode(generated(100_000_000))
        return {
            model: [self.measure(model, symbols[:size]) for size in (10_000_000, 100_000_000)]
            for model in self.params[0]
        }

    @staticmethod
    def measure(model, train):
        trained(model, train[:50_000], **SETTINGS).predict(train[:100])
        tracemalloc.start()
        start = time.process_time()
        learner = trained(model, train, **SETTINGS)
        learner.predict(train[:100])
        spent, peak = time.process_time() - start, tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        sizes = {"characters": len(train), "contexts": learner.contexts()}
        return {"seconds": spent, "bytes": peak, **sizes}

    def track_time_per_character(self, measured, model):
        return _growth(measured[model], "seconds", "characters")

    def track_memory_per_character(self, measured, model):
        return _growth(measured[model], "bytes", "characters")

    def track_memory_per_context(self, measured, model):
        return _growth(measured[model], "bytes", "contexts")


def _growth(runs, cost, per):
    small, large = (run[cost] / run[per] for run in runs)
    return large / small
