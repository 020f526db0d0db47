import mlflow

RATE = 0.1


def measure(seed):
    mlflow.set_experiment("study")
    with mlflow.start_run():
        mlflow.log_params({"seed": seed, "rate": RATE})
        mlflow.log_metric("score", seed + RATE)
        mlflow.log_text("done", "notes.txt")
    return {"score": seed + RATE}
