"""The transformer's kernels against numpy, and on other processors."""

import os
import platform
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from substrates.transformer.on_numba import kernels
from substrates.transformer.on_numba.tiling import Sparsity, tiles

TRAIN = """
import hashlib, numpy as np
from substrates.transformer.design import Switches
from substrates.transformer.on_numba.learner import NumbaLearner
from substrates.transformer.training import Arm, Recipe, Training
text = np.random.default_rng(0).integers(0, 27, 1000, np.uint8)
arm = Arm(Switches(*[True] * 8, 1.0, 0.25), free_codes=False, gate_start=0.1, restart_every=10)
training = Training(NumbaLearner, text, Recipe(16, 2, 2, 1.0, 8, 16, 0.02, 0.1, 1.0), arm, 20, 0)
learned = training.advance(), training.advance(), training.weights["embed"]
digest = hashlib.sha256(b"".join(each.tobytes() for each in learned)).hexdigest()[:16]
"""


@given(
    st.tuples(*[st.integers(1, 9)] * 4), st.sampled_from(["b", "out", None]), *[st.booleans()] * 2
)
def test_a_product_of_any_shape_goes_to_its_own_place_alone(sizes, shared, transposed, adding):
    (g, i, k, j), rng = sizes, np.random.default_rng(sizes)

    def drawn(name, *shape):
        return rng.normal(size=shape if name == shared else (*shape, 16)).astype("f")

    a = drawn("a", g, k, i).swapaxes(1, 2) if transposed else drawn("a", g, i, k)
    b, out = drawn("b", g, k, j), drawn("out", g, i + 1, j + 3)
    due = out.copy()
    rule = {"b": "gikl,gkj->gijl", "out": "gikl,gkjl->gij", None: "gikl,gkjl->gijl"}[shared]
    due[:, :i, :j] = adding * due[:, :i, :j] + np.einsum(rule, a, b)
    kernels.product(a, b, out[:, :i, :j], tiles(i, k, j), adding)
    np.testing.assert_allclose(out, due, atol=1e-4)


@given(st.tuples(*[st.integers(1, 11)] * 3), st.floats(0.05, 0.95))
def test_skipping_zero_terms_and_unused_places_changes_no_used_bit(sizes, density):
    (i, k, j), rng = sizes, np.random.default_rng(sizes)
    masks = Sparsity(*(rng.random(shape) < density for shape in [(i, k), (k, j), (i, j)]))
    a, b = (rng.normal(size=(1, *m.shape, 16)).astype("f") * m[..., None] for m in masks[:2])
    dense, sparse = np.full((2, 1, i, j, 16), np.nan, "f")
    kernels.product(a, b, dense, tiles(i, k, j), False)
    kernels.product(a, b, sparse, tiles(i, k, j, masks), False)
    np.testing.assert_array_equal(sparse[:, masks.out], dense[:, masks.out])


@given(arrays(np.float32, (1, 1, 5, 16), elements=st.floats(-80, 80, width=32)), st.integers(1, 5))
def test_softmax_is_good_to_float32_and_exactly_zero_out_of_reach(x, reach):
    seen = x[:, :, :reach]
    weights = np.exp(seen - seen.max(axis=2, keepdims=True), dtype=np.float64)
    kernels.softmax(x, 1.0, np.zeros((1, 1, 5), "f"), np.array([reach]))
    np.testing.assert_allclose(seen, weights / weights.sum(axis=2, keepdims=True), 1e-6, 5e-18)
    assert not x[:, :, reach:].any()


@given(arrays(np.float32, (1, 6, 2), elements=st.sampled_from([-1, 0, 1]), fill=st.nothing()))
def test_the_nearest_code_is_the_first_among_ties(codes):
    states = np.random.default_rng(0).integers(-1, 2, (1, 1, 2, 16)).astype("f")
    picks, chosen = np.zeros((1, 1, 1, 16), "f"), np.ones((1, 1, 6, 16), "f")
    kernels.nearest(states, codes, picks, chosen)
    due = ((states[0] - codes[0, :, :, None]) ** 2).sum(axis=1).argmin(axis=0)
    np.testing.assert_array_equal(picks.ravel(), due)
    np.testing.assert_array_equal(chosen[0, 0].T, np.eye(6)[due])


@pytest.mark.skipif(platform.machine() != "x86_64", reason="names an x86 processor")
def test_a_processor_with_narrow_vectors_and_no_fused_multiply_learns_the_same_bits():
    here = {}
    exec(TRAIN, here)
    oldest = os.environ | {"NUMBA_CPU_NAME": "x86-64", "NUMBA_CPU_FEATURES": ""}
    there = subprocess.check_output([sys.executable, "-c", f"{TRAIN}print(digest)"], env=oldest)
    assert there.decode().strip() == here["digest"]
