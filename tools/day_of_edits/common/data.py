import random


def examples(seed):
    generator = random.Random(seed)
    inputs = [generator.gauss(0, 1) for _ in range(100)]
    return [(x, 2 * x + generator.gauss(0, 0.1)) for x in inputs]
