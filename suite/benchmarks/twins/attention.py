"""The guided scan in plain Python: lists, dictionaries and one loop."""

import math

START = 27
VOWELS = [1, 5, 9, 15, 21]


def keys(settings, bucket, column, offset, context):
    """Where a context is counted: under itself and, to fall back on, under each of its ends."""
    owner = settings.by_bucket and bucket, settings.counting == "chosen" and column, offset
    cuts = range(len(context) + 1 if settings.fall_back else 1)
    return [(owner, context[cut:]) for cut in cuts]


def recalled(counts, keys):
    for key in keys:
        if key in counts:
            return counts[key]
    return [0] * 27


def guided_scan(text, settings, buckets, leak, values, explored):
    """Train on a list of symbols; return each step's offsets, and the counts.

    values[bucket][column][offset - 1] starts the bandits and is updated. explored[t][column] is the
    offset that a column explores at step t, or 0. Buckets ask late-in-word, vowel-rich, word-edge.
    """
    columns, menu = range(settings.columns), range(settings.menu)
    habits = [[[0.0 for _ in menu] for _ in columns] for _ in range(buckets)]
    counts = {}
    mix, phase = [1 / 27] * 27, 0
    reach = settings.menu + settings.span
    padded = bytes([START] * reach + text)
    history = []
    for t, symbol in enumerate(text):
        vowels = sum(mix[vowel] for vowel in VOWELS)
        bucket = ((phase >= 3) + 2 * (vowels > 0.31) + 4 * (phase == 0 or phase >= 5)) % buckets

        chosen = [0 for _ in columns]
        taken = [0 for _ in menu]
        for turn in columns:
            column = (t + turn) % len(columns) if settings.rivalry == "rotating" else turn
            offset = explored[t][column]
            if not offset:
                rivals = taken
                if settings.rivalry == "habit":
                    crowd = [sum(habit[k] for habit in habits[bucket]) for k in menu]
                    rivals = [crowd[k] - habits[bucket][column][k] for k in menu]
                value = values[bucket][column]
                worth = [value[k] - settings.inhibition * rivals[k] for k in menu]
                offset = 1 + worth.index(max(worth))
            chosen[column] = offset
            taken[offset - 1] += 1
        history.append(chosen)

        read = []
        every = [(0, k + 1) for k in menu]
        for column, offset in enumerate(chosen) if settings.counting == "chosen" else every:
            end = reach + t - offset + 1
            read.append(keys(settings, bucket, column, offset, padded[end - settings.span : end]))

        for column, offset in enumerate(chosen):
            row = recalled(counts, read[column if settings.counting == "chosen" else offset - 1])
            reward = (row[symbol] + settings.alpha) / (sum(row) + 27 * settings.alpha)
            if settings.reward == "log-probability":
                reward = 1 + math.log(reward) / math.log(27)
            value = values[bucket][column]
            value[offset - 1] += settings.rate * (reward - value[offset - 1])
            if settings.rivalry == "habit":
                habit = [(1 - settings.rate) * share for share in habits[bucket][column]]
                habit[offset - 1] += settings.rate
                habits[bucket][column] = habit

        for own in read:
            for key in own:
                if key not in counts:
                    counts[key] = [0] * 27
                counts[key][symbol] += 1

        mix = [(1 - leak) * share for share in mix]
        mix[symbol] += leak
        phase = phase + 1 if symbol else 0
    return history, counts
