import wandb

RATE = 0.1


def measure(seed):
    with wandb.init(project="study", config={"seed": seed, "rate": RATE}) as run:
        run.log({"score": seed + run.config.rate})
    return {"score": seed + RATE}
