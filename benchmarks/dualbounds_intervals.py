"""The intervals of dualbounds 2.0.0 on the data sets of `covariates.py`, written to `dualbounds_intervals.csv`.

dualbounds needs an environment of its own, with Python 3.14 and scikit-learn 1.7.2. Its limits are each one-sided at
alpha / 2, as those of `conf_int(covers="set")` are. By default it weights an instrument's arms by a model of the
treatment, P(X=1 | covariates). The second variant replaces that by the same classifier's P(Z=1 | covariates).
"""

import sys
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from dualbounds.iv import DualIVBounds  # type: ignore[import-not-found]
from sklearn.linear_model import LogisticRegressionCV
from sklearn.model_selection import cross_val_predict

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.covariates import COVARIATE_NAMES, STUDY_SEEDS, STUDY_UNIT_COUNT, InstrumentStudy

DRAW_COUNT = 200


def compute_intervals(seed: int) -> Iterator[tuple[int, str, float, float]]:
    """Yield the seed, the variant's name and the limits for each variant."""
    frame = InstrumentStudy().sample_units(STUDY_UNIT_COUNT, np.random.default_rng(seed))
    covariates = frame[COVARIATE_NAMES].to_numpy()
    bounds = DualIVBounds(
        f=lambda w0, w1, y0, y1, x: y1 - y0,
        outcome=frame["Y"].to_numpy(),
        instrument=frame["Z"].to_numpy(),
        exposure=frame["X"].to_numpy(),
        covariates=covariates,
        suppress_iv_warning=True,
    ).fit(verbose=False)
    yield seed, "dualbounds", *bounds.cis
    bounds.pis = cross_val_predict(LogisticRegressionCV(), covariates, frame["Z"], method="predict_proba")[:, 1]
    bounds._compute_final_bounds()  # The duals do not depend on the propensities.
    yield seed, "dualbounds, propensities of Z", *bounds.cis


def main() -> None:
    warnings.simplefilter("ignore")
    rows = [row for seed in STUDY_SEEDS[:DRAW_COUNT] for row in compute_intervals(seed)]
    intervals = pd.DataFrame(rows, columns=["seed", "method", "lower", "upper"])
    intervals.round(6).to_csv(Path(__file__).with_suffix(".csv"), index=False)


if __name__ == "__main__":
    main()
