"""Intervals, tests and effect sizes. docs/study.md says which is used where."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import stats

from predprey_env.base.errors import InputError

Array = NDArray[Any]

RESAMPLES = 2000
# With fewer, a bootstrap over models has too few distinct resamples to mean much.
FEWEST_MODELS = 5
_TAILS = (0.025, 0.975)
# Resamples are drawn in batches of about this many numbers.
_BATCH = 2**21


def format_number(value: float) -> str:
    """Three significant digits, no exponent, and a dash for what is not a finite number."""
    if not np.isfinite(value):
        return "–"
    if value == 0:
        return "0"
    decimals = 2 - int(f"{value:.2e}".partition("e")[2])
    return f"{value:.{min(max(decimals, 0), 3)}f}".replace("-", "−")


def format_p(p: float) -> str:
    return "< 0.001" if p < 0.001 else format_number(p)


@dataclass(frozen=True)
class Estimate:
    """A value and its 95% interval, whose ends are NaN where the data give none."""

    value: float
    low: float = np.nan
    high: float = np.nan

    @classmethod
    def from_resamples(cls, value: float, resamples: Array) -> "Estimate":
        low, high = np.quantile(resamples, _TAILS, method="inverted_cdf")
        return cls(float(value), float(low), float(high))

    @property
    def shown_value(self) -> str:
        return format_number(self.value)

    @property
    def shown_interval(self) -> str:
        if not np.isfinite(self.low):
            return ""
        return f"[{format_number(self.low)}, {format_number(self.high)}]"

    def __str__(self) -> str:
        return f"{self.shown_value} {self.shown_interval}".strip()


@dataclass(frozen=True)
class MeanTest:
    """A mean, its two-sided p-value against zero, and its size in standard deviations."""

    mean: float
    p: float
    effect_size: float


def _sample(values: ArrayLike) -> Array:
    sample = np.asarray(values, float)
    if not sample.ndim or not sample.size:
        raise InputError("a statistic needs at least one value")
    return sample


def resampled_means(values: ArrayLike) -> Array:
    """Bootstrap means over the last axis, as (resample, ...). All rows share each resample."""
    sample = _sample(values)
    size = sample.shape[-1]
    if size == 1:
        return np.full((RESAMPLES, *sample.shape[:-1]), np.nan)
    random = np.random.default_rng(0)
    rows, batch, means = sample.reshape(-1, size), max(1, _BATCH // size), []
    for first in range(0, RESAMPLES, batch):
        count = min(batch, RESAMPLES - first)
        picks = random.integers(size, size=(count, size)) + size * np.arange(count)[:, None]
        weights = np.bincount(picks.ravel(), minlength=picks.size).reshape(count, size)
        means.append(weights @ rows.T / size)
    return np.concatenate(means).reshape(RESAMPLES, *sample.shape[:-1])


def bootstrap_means(rows: ArrayLike) -> list[Estimate]:
    """The mean of each row, with its percentile bootstrap interval."""
    sample = _sample(rows)
    return list(map(Estimate.from_resamples, sample.mean(axis=1), resampled_means(sample).T))


def bootstrap_mean(values: ArrayLike) -> Estimate:
    """The mean, with its percentile bootstrap interval."""
    return bootstrap_means(_sample(values)[None])[0]


def mean_over_models(values: ArrayLike) -> Estimate:
    """The mean over the models that have a value, with an interval only if they are enough."""
    sample = np.asarray(values, float)
    sample = sample[~np.isnan(sample)]
    if not sample.size:
        return Estimate(np.nan)
    return bootstrap_mean(sample) if len(sample) >= FEWEST_MODELS else Estimate(sample.mean())


def exponential_interval(values: ArrayLike) -> Estimate:
    """The mean, with the exact interval of an exponential fit, as in the paper's Table 1."""
    sample = _sample(values)
    high, low = 2 * sample.sum() / stats.chi2.ppf(_TAILS, 2 * len(sample))
    return Estimate(float(sample.mean()), float(low), float(high))


def paired_test(differences: ArrayLike) -> MeanTest:
    """Student's t-test of paired differences, with Cohen's d."""
    sample = _sample(differences)
    size, mean = len(sample), float(sample.mean())
    if np.ptp(sample) == 0:
        # No spread to scale by, so only the signs count.
        return MeanTest(mean, 0.5 ** (size - 1) if mean else 1.0, np.nan)
    effect_size = mean / float(sample.std(ddof=1))
    p = 2 * stats.t.sf(abs(effect_size) * np.sqrt(size), size - 1)
    return MeanTest(mean, float(p), effect_size)


def holm(p_values: ArrayLike) -> Array:
    """Holm's adjusted p-values, in the shape and order given."""
    p = np.asarray(p_values, float)
    order = np.argsort(p, axis=None)
    adjusted = np.empty(p.size)
    adjusted[order] = np.maximum.accumulate(p.ravel()[order] * np.arange(p.size, 0, -1))
    return np.minimum(adjusted, 1).reshape(p.shape)


def ks_tests(samples: Mapping[str, ArrayLike]) -> pd.DataFrame:
    """The two-sample Kolmogorov-Smirnov test of each pair, with Holm's correction over pairs."""
    rows = []
    with warnings.catch_warnings():
        # SciPy says so when it falls back from the exact p-value to the asymptotic one.
        warnings.filterwarnings("ignore", "ks_2samp: Exact calculation")
        for first, second in combinations(samples, 2):
            result = stats.ks_2samp(_sample(samples[first]), _sample(samples[second]))
            rows.append((first, second, result.statistic, result.pvalue))
    table = pd.DataFrame(rows, columns=["first", "second", "distance", "p"])
    return table.assign(p_holm=holm(table["p"]))


def resampled_ks_distances(samples: Array) -> Array:
    """Bootstrap KS distances between each pair of rows, as (resample, pair)."""
    random = np.random.default_rng(0)
    values, size = np.unique(samples), samples.shape[1]
    shares = [np.bincount(values.searchsorted(s), minlength=len(values)) / size for s in samples]
    curves = [random.multinomial(size, share, RESAMPLES).cumsum(axis=1) / size for share in shares]
    return np.stack([abs(a - b).max(axis=1) for a, b in combinations(curves, 2)], axis=1)


def ratio(numerator: Array, denominator: Array) -> Array:
    """NaN, meaning no value, where the denominator is zero."""
    return numerator / np.where(denominator == 0, np.nan, denominator)
