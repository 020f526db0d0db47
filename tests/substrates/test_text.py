"""The split and the score that every source shares."""

import numpy as np
import pytest

from substrates import text


@pytest.fixture
def letters(tmp_path):
    path = tmp_path / "letters.txt"
    path.write_bytes(b" abcdefghijklmnopqrstuvwxyz")
    return path


def test_training_takes_70_percent_and_held_out_text_follows_it(letters):
    train, held_out = text.split(letters, scale=20, held_out=5)
    assert (train.tolist(), held_out.tolist()) == (list(range(14)), list(range(14, 19)))


def test_a_slice_past_the_end_is_never_cut_short(letters):
    assert text.read(letters, 2, start=25).tolist() == [25, 26]
    with pytest.raises(text.TooShort, match="needs 28 characters"):
        text.read(letters, 3, start=25)


@pytest.mark.parametrize("raw", [b"a\n", b"A", b"`", b"{", b"\x00", b"\x01", b"@", "é".encode()])
def test_text_that_was_not_reduced_is_refused(raw):
    with pytest.raises(ValueError, match="a-z and spaces"):
        text.encode(raw)


def test_the_first_eight_characters_are_context_only():
    held_out = np.arange(10, dtype=np.uint8)
    predicted = np.zeros((10, text.ALPHABET))
    predicted[8, 8], predicted[9, 9] = 1 / 2, 1 / 8
    assert text.bits_per_character(lambda _: predicted, held_out) == 2
