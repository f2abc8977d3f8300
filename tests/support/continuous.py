"""Simulated studies with a continuous outcome, and their bounds by formulas that use no program of ivpoly."""

import numpy as np
import pandas as pd
from scipy.stats import beta

TYPE_SHARES = np.array([0.25, 0.5, 0.25])  # never-takers, compliers, always-takers
TYPE_SHAPES = np.array([[2, 6], [4, 4], [6, 2]])  # Y / 100 has a beta distribution, whatever the treatment


def generate_instrument_study(rng, unit_count):
    """Return a trial with independently drawn arms, in which the treatment has no effect."""
    arms, types = rng.integers(0, 2, unit_count), rng.choice(3, unit_count, p=TYPE_SHARES)
    outcomes = 100 * rng.beta(*TYPE_SHAPES[types].T)
    return pd.DataFrame({"Z": arms, "X": np.where(types == 1, arms, types // 2), "Y": outcomes})


def compute_instrument_bounds():
    """Return the population's bounds on the average effect. Only the other treatment's outcome is unknown."""
    never, _, always = TYPE_SHARES
    never_mean, _, always_mean = 100 * beta.mean(*TYPE_SHAPES.T)
    lower = -never * never_mean + always * (always_mean - 100)
    return lower, lower + 100 * (never + always)


def compute_wald_ratio(frame):
    differences = frame.groupby("Z")[["X", "Y"]].mean().diff().iloc[1]
    return differences["Y"] / differences["X"]


def generate_selection_study(rng, unit_count):
    """Return a trial in which 50% of controls and 70% of treated units are selected. Y is uniform on (0, 10)."""
    treatments = rng.integers(0, 2, unit_count)
    is_selected = rng.random(unit_count) < 0.5 + 0.2 * treatments
    outcomes = np.where(is_selected, 10 * rng.random(unit_count), np.nan)
    return pd.DataFrame({"D": treatments, "S": is_selected.astype(int), "Y": outcomes})


SELECTION_BOUNDS = (-10 / 7, 10 / 7)  # The lowest 5/7 of the treated have the mean 25/7, and the controls 5.


def compute_lee_bounds(frame, weights=None):
    """Return the trimmed means of the selected treated units, less the mean of the selected controls."""
    frame = frame.assign(w=1.0 if weights is None else frame[weights])
    controls, treated = (frame[frame["D"] == arm] for arm in (0, 1))
    kept_weight = np.average(controls["S"], weights=controls["w"]) * treated["w"].sum()
    control_mean = np.average(controls.dropna()["Y"], weights=controls.dropna()["w"])
    bounds = []
    for ascending in (True, False):
        ordered = treated.dropna().sort_values("Y", ascending=ascending)
        kept = np.diff(np.minimum(ordered["w"].cumsum(), kept_weight), prepend=0)
        bounds.append(np.average(ordered["Y"], weights=kept) - control_mean)
    return tuple(bounds)
