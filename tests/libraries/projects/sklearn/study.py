from sklearn.cluster import KMeans
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score

RATE = 0.1


def measure(seed):
    x, y = load_digits(return_X_y=True)
    distances = KMeans(10, random_state=seed).fit_transform(x) / 50
    model = LogisticRegression(C=RATE, max_iter=500)
    return {"score": cross_val_score(model, distances, y, cv=2, n_jobs=2).mean()}
