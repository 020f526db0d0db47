"""The transformer on our kernels against the same in JAX, and in PyTorch if it is installed."""

import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from substrates import text
from substrates.experiments.backends import learner_on
from substrates.transformer.design import Switches
from substrates.transformer.on_numba.flat import mapped
from substrates.transformer.training import Arm, Recipe, Training

jax = pytest.importorskip("jax")

from substrates.transformer.on_jax.model import first_largest  # noqa: E402
from substrates.transformer.on_jax.product import product  # noqa: E402

pytestmark = pytest.mark.slow

# Each shape of weights is compiled apart, so the two that leave something out share one.
SIZES = {"width": 16, "layers": 2, "heads": 2, "spread": 1.0, "context": 12, "batch": 3}
FULL = Recipe(**SIZES, rate=0.002, final_rate=0.1, clip=1.0)
LEAN = Recipe(**SIZES, rate=0.002, final_rate=0.1, clip=1.0, character_attention=False)
any_switches = st.builds(Switches, *[st.booleans()] * 8, st.just(0.5), st.just(0.25))


@settings(max_examples=20, derandomize=True)  # now and then, rounding picks another code
@given(switches=st.none() | any_switches, lean=st.booleans())
def test_jax_takes_the_same_steps_and_reads_the_same(corpus, switches, lean):
    train, held_out = text.split(corpus, 10_000, 39)
    arm = switches and Arm(switches, free_codes=not lean, gate_start=0.5, gate_floor=0.5)
    recipe, batch = LEAN if lean and arm else FULL, held_out.reshape(3, 13)
    ours, twin = (Training(learner_on(b), train, recipe, arm, 100, 0) for b in ("numba", "jax"))
    np.testing.assert_allclose(ours.advance(), twin.advance(), rtol=1e-3)
    np.testing.assert_array_equal(ours.last_used, twin.last_used)
    np.testing.assert_allclose(*(x._states if arm else 0 for x in (ours, twin)), atol=1e-3)
    mapped(lambda _, *x: np.testing.assert_allclose(*x, atol=2e-4), ours.weights, twin.weights)
    measured, due = (x.learner.measure(ours.weights, batch) for x in (ours, twin))
    assert measured == pytest.approx({name: float(x) for name, x in due.items()}, rel=1e-4)
    if not arm:
        rows = (x.learner.distributions(ours.weights, batch[:, :-1]) for x in (ours, twin))
        np.testing.assert_allclose(*rows, rtol=1e-4)


def test_pytorch_takes_the_same_steps(corpus):
    pytest.importorskip("torch")
    from benchmarks.twins.transformer import EagerTransformer

    train = text.read(corpus, 10_000)
    ours, planner = (Training(learner_on("numba"), train, FULL, None, 100, 0) for _ in range(2))
    twin = EagerTransformer(ours.weights, FULL.context, FULL.clip)
    plan = planner.plan(np.arange(1, 11))
    np.testing.assert_allclose(ours.advance(), twin.advance(plan.batch, plan.rate), rtol=1e-3)
    np.testing.assert_allclose(ours.weights["embed"], twin.weights["embed"].detach(), atol=2e-4)


@given(st.lists(st.sampled_from([-np.inf, -1.5, 0.0, 2.0, np.inf]), min_size=5, max_size=5))
def test_the_first_largest_is_argmax_even_among_ties(row):
    assert jax.jit(first_largest)(np.float32(row)) == np.argmax(row)


@pytest.mark.parametrize(
    "shapes",
    [((2, 5, 3), (3, 4)), ((2, 5, 4), (4, 3)), ((2, 5, 3), (2, 3, 4)), ((2, 3, 5), (2, 5, 2))],
)
def test_the_fast_product_has_the_plain_gradient(shapes):
    rng = np.random.default_rng(0)
    factors = [rng.normal(size=shape).astype(np.float32) for shape in shapes]

    def gradient(times):
        return jax.grad(lambda pair: (times(*pair) ** 2).sum())(factors)

    fast, plain = jax.jit(lambda: (gradient(product), gradient(jax.numpy.matmul)))()
    for ours, due in zip(fast, plain, strict=True):
        np.testing.assert_allclose(ours, due, rtol=1e-4, atol=1e-5)


def in_a_fresh_process(code):
    environment = {name: value for name, value in os.environ.items() if name != "PJRT_NPROC"}
    done = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True)
    return (done.stdout + done.stderr).decode()


def test_without_jax_its_cells_skip_and_say_what_to_install():
    printed = in_a_fresh_process(
        "import sys; sys.modules['jax'] = None\n"
        "from substrates.experiments import backends, concept, transformer_scaling\n"
        "backends.learner_on('jax')"
    )
    assert "Skip: needs the `jax` extra: pip install jax optax" in printed


@pytest.mark.skipif(sys.platform != "linux", reason="counts threads in /proc")
def test_xla_keeps_to_one_thread():
    printed = in_a_fresh_process(
        "from substrates.experiments.backends import learner_on; learner_on('jax')\n"
        "import jax, pathlib; jax.devices('cpu')\n"
        "print([path.read_text() for path in pathlib.Path('/proc/self/task').glob('*/comm')])"
    )
    assert printed.count("XLAEigen") == 1
