from datasets import load_dataset


def measure(seed):
    rows = load_dataset("csv", data_files="data.csv")["train"].shuffle(seed=seed)
    doubled = rows.map(lambda row: {"y": 2 * row["x"]})
    return {"score": sum(doubled["y"]) + doubled[0]["y"]}
