"""Trains the network of digits.py on the digits that come with scikit-learn, and writes digits.npz.

The images are from UCI's Optical Recognition of Handwritten Digits, by E. Alpaydin and C. Kaynak.
"""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier

HIDDEN = 16
LARGEST_WEIGHT = 15
LARGEST_ACTIVATION = 255

Network = dict[str, Any]


def split() -> list[NDArray[np.int64]]:
    """Training images, test images, training labels and test labels."""
    images, labels = load_digits(return_X_y=True)
    return train_test_split(images.astype(np.int64), labels, test_size=0.25, random_state=0)


def train(images: NDArray[np.int64], labels: NDArray[np.int64]) -> Network:
    """Trains in floating point, then scales each layer to integers."""
    model = MLPClassifier(
        [HIDDEN], alpha=0.1, learning_rate_init=0.01, max_iter=500, random_state=0
    )
    model.fit(images / 16, labels)
    w1, w2 = model.coefs_[0].T / 16, model.coefs_[1].T
    b1, b2 = model.intercepts_

    scale1, scale2 = LARGEST_WEIGHT / abs(w1).max(), LARGEST_WEIGHT / abs(w2).max()
    shift = int(np.ceil(np.log2((images @ w1.T + b1).max() * scale1 / LARGEST_ACTIVATION)))
    scaled = {
        "w1": w1 * scale1,
        "b1": b1 * scale1,
        "w2": w2 * scale2,
        "b2": b2 * scale1 / 2**shift * scale2,
    }
    return {name: np.rint(v).astype(np.int64) for name, v in scaled.items()} | {"shift": shift}


def scores(network: Network, images: NDArray[np.int64]) -> NDArray[np.int64]:
    """The integer model, which the hardware must equal."""
    hidden = images @ network["w1"].T + network["b1"] >> network["shift"]
    return hidden.clip(0, LARGEST_ACTIVATION) @ network["w2"].T + network["b2"]


if __name__ == "__main__":
    train_images, test_images, train_labels, test_labels = split()
    network = train(train_images, train_labels)
    np.savez_compressed(Path(__file__).with_name("digits.npz"), version=1, **network)
    right = scores(network, test_images).argmax(1) == test_labels
    print(f"the integer model gets {right.sum()} of the {len(right)} test images right")
