"""The transformer's training step."""

from claimcube import Skip
from substrates.experiments.backends import learner_on
from substrates.text import encode
from substrates.transformer.design import Switches
from substrates.transformer.training import Arm, Recipe, Training

from .texts import generated

WIDTHS = [16, 32]  # the claims run at 16


def compiled_training(width, concepts, backend="numba"):
    try:
        learner = learner_on(backend)
    except Skip as missing:
        raise NotImplementedError(str(missing)) from missing
    recipe = Recipe(
        width,
        layers=2,
        heads=2,
        spread=1.0,
        context=32,
        batch=16,
        rate=0.02,
        final_rate=0.1,
        clip=1.0,
    )
    arm = Arm(Switches(*[True] * 8, ncp_weight=1.0, commitment=0.25)) if concepts else None
    training = Training(learner, encode(generated(100_000)), recipe, arm, steps=100_000, seed=0)
    training.advance()
    training.advance()
    return training


class TenSteps:
    params = (WIDTHS, [False, True])
    param_names = ("width", "concepts")
    timeout = 180

    def setup(self, width, concepts):
        if not hasattr(self, "training"):  # asv sets up before each call
            self.training = compiled_training(width, concepts)

    def time_ten_steps(self, width, concepts):
        self.training.advance()

    def peakmem_ten_steps(self, width, concepts):
        self.training.advance()
