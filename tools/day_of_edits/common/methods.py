from data import examples

BURN_IN = 20


def gradient(weight, x, y):
    return 2 * (weight * x - y) * x


def plain(pairs):
    weight = 0.0
    for x, y in pairs:
        weight -= 0.05 * gradient(weight, x, y)
    return weight


def momentum(pairs):
    weight = velocity = 0.0
    for x, y in pairs:
        velocity = 0.8 * velocity + gradient(weight, x, y)
        weight -= 0.01 * velocity
    return weight


def averaged(pairs):
    # Polyak's average
    weights = [0.0]
    for x, y in pairs:
        weights.append(weights[-1] - 0.1 * gradient(weights[-1], x, y))
    return sum(weights[BURN_IN:]) / len(weights[BURN_IN:])


METHODS = {"plain": plain, "momentum": momentum, "averaged": averaged}


def run(method, seed):
    return {"loss": abs(METHODS[method](examples(seed)) - 2)}
