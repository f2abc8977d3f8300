"""Tables of a trial with non-compliance."""

import numpy as np
import pandas as pd

TRIAL, EFFECT = "Z -> X -> Y; X <-> Y", "E[Y(X=1) - Y(X=0)]"


def generate_mixture(levels, seed, type_count=60):
    """The exact table of a random mixture of response types, and the mixture's average effect."""
    arms, doses, outcomes = levels
    rng = np.random.default_rng(seed)
    dose, outcome = rng.integers(doses, size=(type_count, arms)), rng.integers(outcomes, size=(type_count, doses))
    weight, counts = rng.integers(1, 50, type_count), np.zeros(levels, dtype=int)
    np.add.at(counts, (np.arange(arms), dose, np.take_along_axis(outcome, dose, axis=1)), weight[:, None])
    frame = pd.DataFrame([(*cell, n) for cell, n in np.ndenumerate(counts)], columns=["Z", "X", "Y", "count"])
    return frame, np.average(outcome[:, 1] - outcome[:, 0], weights=weight)
