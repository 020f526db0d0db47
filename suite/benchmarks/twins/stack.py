"""The online stack and the count head as plain per-step loops, to test and time ours by."""

import math
from collections import Counter, defaultdict

import numpy as np

from substrates.text import ALPHABET


class NumpyStack:
    """A copy of a `Stack`. It uses BLAS, and touches only the input rows in use."""

    def __init__(self, stack, dtype=np.float32):
        self.design, self.rule = stack.design, stack.rule
        self.weights = [np.array(matrix, dtype) for matrix in stack.weights]
        self.feedback = [np.array(matrix, dtype) for matrix in stack.feedback]
        self.bias = np.array(stack.state.bias[:ALPHABET], dtype)
        self.duty = np.array(stack.state.duty, dtype)
        self.mean, self.variance = stack.state.expected.tolist()
        self.projection = np.array(stack.projection, dtype)
        self.last_levels = np.array(stack.state.activity[:, : stack.design.width], dtype)

    def forward(self, text, t):
        """The input rows in use, each level's activity and winners, and the prediction."""
        design = self.design
        last = t - design.offset
        rows = [i * ALPHABET + text[last - i] for i in range(min(design.window, last + 1))]
        if design.code_per_letter:
            rows = [
                row // ALPHABET * design.code_units + unit
                for row in rows
                for unit in np.argsort(-self.projection[row % ALPHABET])[: design.code_winners]
            ]
        elif design.code_units:
            sums = self.projection[rows].sum(axis=0)
            rows = np.argsort(-sums, kind="stable")[: design.code_winners]
        potential = self.weights[0][rows].sum(axis=0) * design.input_value
        levels, winners = [], []
        for level, above in enumerate(self.weights[1:]):
            if design.priming and level < design.depth - 1:
                potential += design.priming * self.last_levels[level + 1] @ self.wire(level)
            activity = (
                np.maximum(potential, 0) if design.activation == "relu" else np.tanh(potential)
            )
            if design.winners:
                boost = np.exp(design.boost * (design.winners / design.width - self.duty[level]))
                order = np.argsort(-activity * boost, kind="stable")
                activity[order[design.winners :]] = 0
                winners.append(order[: design.winners])
            levels.append(activity)
            potential = activity @ above
        logits = potential + self.bias
        odds = np.exp(logits - logits.max())
        return rows, levels, winners, odds / odds.sum()

    def wire(self, level):
        return self.weights[level + 1].T if self.rule.name == "backprop" else self.feedback[level]

    def read(self, text):
        """Each step's levels and prediction, from rest."""
        text, self.last_levels = text.tolist(), np.zeros_like(self.last_levels)
        for t in range(len(text)):
            _, self.last_levels, _, prediction = self.forward(text, t)
            yield self.last_levels, prediction

    def learn(self, text):
        """The surprise and the gate of each step."""
        text = text.tolist()
        return np.array([self.step(text, t) for t in range(len(text))]).T

    def step(self, text, t):
        design, rule = self.design, self.rule
        rows, levels, winners, error = self.forward(text, t)
        self.last_levels = levels
        surprise = -float(np.log2(error[text[t]]))
        gate = self.gate(surprise) if rule.gate else 1.0
        for duty, won in zip(self.duty, winners, strict=False):
            duty *= 1 - design.duty_rate
            duty[won] += design.duty_rate
        error[text[t]] -= 1

        errors = [error]
        for level in reversed(range(design.depth if rule.name != "oja" else 0)):
            activity = levels[level]
            slope = activity > 0 if design.activation == "relu" else 1 - activity * activity
            error = (error @ self.wire(level)) * slope
            if design.winners:
                error *= activity != 0
            if rule.normalised and error.any():
                error /= np.linalg.norm(error)
            errors.insert(0, error)

        step = rule.readout_rate * errors[-1]
        self.weights[-1] -= levels[-1][:, None] * step
        self.bias -= step
        for level in range(design.depth):
            weights = self.weights[level]
            if rule.name == "oja":
                weights *= 1 - rule.rate * levels[level] ** 2
                step = -rule.rate * levels[level]
            else:
                apical = level < design.depth - 1
                step = rule.rate * (gate if apical or rule.gate_all_levels else 1) * errors[level]
                if apical:
                    step *= rule.wire_share
                if apical and rule.norm_cap < np.inf:
                    if level:
                        inputs = float(levels[level - 1] @ levels[level - 1])
                    else:
                        inputs = len(rows) * design.input_value**2
                    norm = (float(step @ step) * inputs) ** 0.5
                    if norm > rule.norm_cap:
                        step *= rule.norm_cap / norm
            if level:
                weights -= levels[level - 1][:, None] * step
            else:
                weights[rows] -= step * design.input_value
            if design.non_negative:
                np.maximum(weights, 0, out=weights)
        return surprise, gate

    def gate(self, surprise):
        excess = surprise - self.mean
        if self.rule.gate == "ratio":
            burst = surprise / self.mean
        elif self.rule.gate == "standardised":
            burst = max(excess, 0) / self.variance**0.5
        else:
            burst = max(excess, 0) + (self.rule.gate == "one-plus")
        self.mean += self.rule.surprise_rate * excess
        self.variance += self.rule.surprise_rate * (excess**2 - self.variance)
        return min(burst, self.rule.burst_cap)


def gated_loop(stack, text):
    """The two-level ReLU stack under the gate `excess` alone: numpy at its best, for timing."""
    first, second, readout = (np.array(matrix) for matrix in stack.weights)
    apical, feedback = (np.array(matrix) for matrix in stack.feedback)
    bias, mean, rule = np.zeros(ALPHABET, np.float32), float(stack.state.expected[0]), stack.rule
    backs = range(stack.design.window)
    windows = np.stack([np.roll(text, 1 + i).astype(np.intp) + i * ALPHABET for i in backs], axis=1)
    for t, symbol in enumerate(text.tolist()):
        rows = windows[t, :t]
        low = np.maximum(first[rows].sum(axis=0), 0)
        high = np.maximum(low @ second, 0)
        logits = high @ readout + bias
        error = np.exp(logits - logits.max())
        error /= error.sum()
        excess = -math.log2(error[symbol]) - mean
        mean += rule.surprise_rate * excess
        error[symbol] -= 1
        high_error = (error @ feedback) * (high > 0)
        error *= rule.readout_rate
        readout -= high[:, None] * error
        bias -= error
        second -= low[:, None] * (rule.rate * high_error)
        if excess > 0:
            low_error = (high_error @ apical) * (low > 0)
            most = rule.norm_cap / (math.sqrt(len(rows) * (low_error @ low_error)) + 1e-30)
            first[rows] -= min(rule.rate * min(excess, rule.burst_cap), most) * low_error
    return first, second, readout


def count_head(stack, train, held_out, sizes, alpha, backoff):
    """The count head's predictions for `held_out`, from a dictionary of sets."""
    counts = defaultdict(Counter)
    for winners, symbol in zip(stack.read(train).winners.tolist(), train.tolist(), strict=True):
        for size in sizes:
            counts[frozenset(winners[:size])][symbol] += 1
    predictions = np.zeros((len(held_out), ALPHABET))
    for row, winners in zip(predictions, stack.read(held_out).winners.tolist(), strict=True):
        for steps_back, size in enumerate(sorted(sizes, reverse=True)):
            if seen := counts.get(frozenset(winners[:size])):
                smoothed = np.array([seen[symbol] + alpha for symbol in range(ALPHABET)])
                row += backoff**steps_back * smoothed / smoothed.sum()
    return predictions / predictions.sum(axis=1, keepdims=True)
