"""Trains a logistic regression that tells port scans from ordinary flows."""

from pathlib import Path

import numpy as np
from chart import line_chart

SEED = 42
EPOCHS = 120
LEARNING_RATE = 0.3
TEST_SHARE = 0.3


def predict(features: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-features @ weights))


def log_loss(labels: np.ndarray, scores: np.ndarray) -> float:
    return float(-np.mean(labels * np.log(scores) + (1 - labels) * np.log(1 - scores)))


def main() -> None:
    table = np.loadtxt("../data/flows.csv", delimiter=",", skiprows=1)
    features, labels = np.log1p(table[:, :-1]), table[:, -1]
    order = np.random.RandomState(SEED).permutation(len(table))
    test, train = np.split(order, [round(TEST_SHARE * len(table))])
    print(f"Loaded {len(table)} flows: {len(train)} to fit, {len(test)} held out")

    features = (features - features[train].mean(axis=0)) / features[train].std(axis=0)
    features = np.column_stack([np.ones(len(table)), features])
    weights = np.zeros(features.shape[1])
    losses = []
    for epoch in range(1, EPOCHS + 1):
        scores = predict(features[train], weights)
        losses.append(log_loss(labels[train], scores))
        weights -= LEARNING_RATE * features[train].T @ (scores - labels[train]) / len(train)
        if epoch % 30 == 0:
            print(f"epoch {epoch:3}  loss {losses[-1]:.4f}")

    correct = (predict(features, weights) > 0.5) == labels
    print(f"Train accuracy: {correct[train].mean():.4f}")
    print(f"Test accuracy: {correct[test].mean():.4f}")
    line_chart(losses, "Training curve", "Epoch", "Cross entropy", Path("../results/training.png"))


if __name__ == "__main__":
    main()
