import gc
import os
import signal
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from benchmarks.texts import generated

# The tests of the JAX transformer spend their time compiling, and take a few steps each.
os.environ.setdefault("JAX_DISABLE_MOST_OPTIMIZATIONS", "1")
# A job in the background ignores Ctrl-C, and so would every command that a test interrupts.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=[HealthCheck.too_slow],
)
# For `make explore`: new examples on each run, and any that fails is kept to be tried again.
settings.register_profile(
    "explore",
    deadline=None,
    max_examples=800,
    print_blob=True,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "seeded"))


def pytest_collection_finish():
    """The collector would go through every test and library again and again, for seconds."""
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.fixture(autouse=True)
def _own_cache_and_no_network(monkeypatch, tmp_path_factory):
    monkeypatch.setenv("CLAIMCUBE_CACHE", str(tmp_path_factory.mktemp("cache")))
    monkeypatch.setenv("CLAIMCUBE_TEXT8_URL", "http://127.0.0.1:9/text8.zip")
    monkeypatch.delenv("CLAIMCUBE_TEXT8", raising=False)


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    """300,000 characters of generated text, in the form that cells get."""
    path = tmp_path_factory.mktemp("text") / "generated.txt"
    path.write_bytes(generated(300_000))
    return path


@pytest.fixture(scope="session")
def text8():
    """The real text, for the few tests of figures that were published on it."""
    if _TEXT8 is None:
        pytest.skip("needs text8: set CLAIMCUBE_TEXT8 to the text")
    return _TEXT8


_named = Path(os.environ.get("CLAIMCUBE_TEXT8", ""))
_TEXT8 = _named.resolve() if _named.is_file() and _named.suffix != ".zip" else None
