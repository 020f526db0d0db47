import matplotlib.pyplot as plt


def measure(seed):
    figure, axes = plt.subplots()
    (line,) = axes.plot([0, seed])
    figure.savefig(f"curve_{seed}.png")
    return {"score": seed + line.get_linewidth()}
