"""Making text ready: a user's file, and the stand-in for text8."""

from substrates import corpus, prose

from .texts import generated


class Reduce:
    params = ([1_000_000, 20_000_000], ["ascii", "accented"])
    param_names = ("characters", "text")

    def setup(self, characters, text):
        sample = generated(1_000_000).decode().replace("e ", "e,\r\n").replace(" t", ". T")
        if text == "accented":
            sample = sample.replace("es", "és").replace("ss", "ß")
        self.text = sample[:1_000_000] * (characters // 1_000_000)

    def time_reduce(self, characters, text):
        prose.reduce(self.text)

    def peakmem_reduce(self, characters, text):
        prose.reduce(self.text)


class StandIn:
    def time_build(self):
        prose.docstrings(corpus.STAND_IN_LIBRARIES)
