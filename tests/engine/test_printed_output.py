"""The numbers that a command prints last."""

import json

import pytest

from claimcube import UsageError
from claimcube.results.printed_output import printed_numbers

EPOCHS = '{"epoch": 1, "loss": 0.9}\n{"epoch": 2, "loss": 0.8}\n'
RESULT = {"loss": 0.25, "folds": [{"loss": 7}], "test": {"acc": 0.5}}


@pytest.mark.parametrize("last", ["nan", "NaN", "inf", "-inf", "None", "-0.3"])
@pytest.mark.parametrize("pattern", [r"loss: ([0-9.]+)", r"^loss: (\d\.\d{2}) bits"])
def test_a_last_line_that_the_pattern_passes_over_is_an_error(pattern, last):
    before = "loss: 0.50 bits\nloss: 0.25 bits\n"
    assert printed_numbers({"x": pattern}, before + "gradient: nan -1", "") == {"x": 0.25}
    with pytest.raises(UsageError, match="after the last match"):
        printed_numbers({"x": pattern}, f"{before}loss: {last.replace('3', '30')} bits\n", "")


def test_a_sign_before_the_match_is_not_dropped():
    with pytest.raises(UsageError, match=r"printed -0\.5"):
        printed_numbers({"x": r"reward.*?([0-9.]+)"}, "reward: -0.5", "")


@pytest.mark.parametrize("indent", [None, 2, 4, "\t"])
@pytest.mark.parametrize("after", ["", "\ndone\n}\n"])
def test_an_indented_result_wins_over_the_epochs_before_it(indent, after):
    output = EPOCHS + json.dumps(RESULT, indent=indent) + after
    assert printed_numbers({}, output, "") == {"loss": 0.25, "test.acc": 0.5}


@pytest.mark.parametrize(
    "last",
    [
        str(RESULT),
        f"Result: {json.dumps(RESULT)}",
        f"Result: {json.dumps(RESULT, indent=2)}",
        json.dumps([RESULT], indent=2),
        json.dumps(RESULT, indent=2)[:30],
        '[\n  {"loss": 1},\n  {"loss": 2}\n]',
    ],
)
def test_an_epoch_does_not_pass_for_a_result_in_another_form(last):
    with pytest.raises(UsageError, match="'loss' again after"):
        printed_numbers({}, EPOCHS + last, "")
