"""The default learner, against the probabilities that generated its training data."""

import numpy as np
import pytest
from scipy.special import expit, softmax

from ivpoly.inference.default_learner import DefaultLearner

pytestmark = pytest.mark.filterwarnings("error")
BINARY_CLASSES = np.array([[0], [1]])


@pytest.mark.parametrize(
    "compute_logits",
    [
        lambda c: c[:, 0] - c[:, 1] / 2,
        lambda c: np.sin(2 * c[:, 0]),
        lambda c: c[:, 0] * c[:, 1],
        lambda c: 2.0 * ((c[:, 0] > 0) & (c[:, 1] > 0)) - 1,
        lambda c: 0 * c[:, 0],
    ],
    ids=["linear", "curve", "product", "joint threshold", "no signal"],
)
@pytest.mark.parametrize("transform", [np.positive, lambda values: np.exp(3 * values)], ids=["normal", "skewed"])
def test_binary_probabilities_are_recovered(compute_logits, transform):
    rng = np.random.default_rng(0)
    training, held_out = rng.normal(size=(2, 3000, 4))
    labels = rng.binomial(1, expit(compute_logits(training)))
    predictions = DefaultLearner(BINARY_CLASSES).fit(transform(training), labels).predict_proba(transform(held_out))
    assert abs(predictions[:, 1] - expit(compute_logits(held_out))).mean() < 0.04


@pytest.mark.parametrize("class_values", [np.arange(5)[:, None], np.array([[0, 0], [0, 1], [1, -1], [1, 0], [2, 0]])])
def test_class_probabilities_are_recovered(class_values):
    rng = np.random.default_rng(0)
    features = rng.normal(size=(6000, 2))
    expected = softmax(features @ rng.normal(0, 0.6, (2, 5)), axis=1)
    predictions = (
        DefaultLearner(class_values).fit(features, rng.multinomial(1, expected).argmax(axis=1)).predict_proba(features)
    )
    assert predictions.sum(axis=1) == pytest.approx(1)
    assert abs(predictions - expected).mean() < 0.02


def test_weights_change_the_predicted_share():
    labels = np.arange(400) % 2
    learner = DefaultLearner(BINARY_CLASSES).fit(np.zeros((400, 1)), labels, sample_weight=1.0 + 2 * labels)
    assert learner.predict_proba(np.zeros((1, 1)))[0] == pytest.approx([0.25, 0.75], abs=0.001)


@pytest.mark.parametrize("unit_count", [2, 5, 30, 2000])
@pytest.mark.parametrize("feature_count", [1, 40])
def test_separated_labels_give_finite_probabilities(unit_count, feature_count):
    features = np.random.default_rng(0).normal(size=(unit_count, feature_count))
    labels = (features[:, 0] > np.median(features[:, 0])).astype(int)
    predictions = DefaultLearner(BINARY_CLASSES).fit(features, labels).predict_proba(1e6 * features)
    assert predictions.sum(axis=1) == pytest.approx(1)
    assert unit_count < 2000 or (predictions.argmax(axis=1) == (features[:, 0] > 0)).mean() > 0.95
