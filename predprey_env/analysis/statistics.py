"""Intervals, tests and effect sizes. docs/study.md says which is used where.

A *measure* has a value for each model, NaN where a model has none. Where models played the same
starts, further columns hold the value with each group of starts left out: see `leave_starts_out`.
"""

import warnings
from collections.abc import Callable, Mapping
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
# With fewer, an interval over models rests too much on their being normally distributed.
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
class Mean:
    """A mean, its squared standard error, and the degrees of freedom of Student's t for it."""

    value: float
    variance: float = np.nan
    freedom: float = np.nan

    @classmethod
    def of(cls, values: ArrayLike) -> "Mean":
        """Of independent values."""
        sample = np.asarray(values, float)
        if len(sample) < 2:
            return cls(sample[0] if len(sample) else np.nan)
        variance = sample.var(ddof=1) / len(sample) if np.ptp(sample) else 0.0
        return cls(float(sample.mean()), variance, len(sample) - 1)

    def plus(self, other: "Mean", times: float = 1.0) -> "Mean":
        """The sum with a multiple of an independent mean, by Welch and Satterthwaite."""
        parts = np.array([self.variance, times**2 * other.variance])
        freedoms, total = np.array([self.freedom, other.freedom]), parts.sum()
        freedom = total**2 / (parts**2 / freedoms).sum() if total else self.freedom
        return Mean(self.value + times * other.value, total, freedom)

    @property
    def estimate(self) -> Estimate:
        reach = stats.t.ppf(_TAILS[1], self.freedom) * np.sqrt(self.variance)
        return Estimate(self.value, self.value - reach, self.value + reach)

    def effect_size(self, count: int, null: float = 0.0) -> float:
        """Cohen's d, as if the variance were that of a mean of so many independent values."""
        return (self.value - null) / np.sqrt(count * self.variance) if self.variance else np.nan

    def p(self, null: float = 0.0) -> float:
        """The two-sided p-value against a true mean of `null`."""
        if self.value == null or np.isnan(self.variance):
            return 1.0
        if not self.variance:  # No spread to scale by, so only the signs count.
            return float(0.5**self.freedom)
        return float(2 * stats.t.sf(abs(self.value - null) / np.sqrt(self.variance), self.freedom))


@dataclass(frozen=True)
class MeanTest:
    """A mean, its two-sided p-value against zero, and its size in standard deviations."""

    mean: float
    p: float
    effect_size: float


@dataclass(frozen=True)
class Shared:
    """A measure from matches in which models meet, so that its values are not independent."""

    values: Array
    # For each model, the mean of the values when that model takes part in no match.
    without: Array

    @classmethod
    def of_matches(
        cls, values: Array, members: Array, models: int, then: Callable[[Array], Array] = np.asarray
    ) -> "Shared":
        """Each row of `members` numbers the models in one match, whose value counts for the first.

        `then` makes the measure from each model's mean.
        """

        def measure(played: Array, columns: Array) -> Array:
            first, known = members[played, 0], ~np.isnan(columns[played])
            sums, counts = np.zeros((2, models, columns.shape[1]))
            np.add.at(sums, first, np.nan_to_num(columns[played]))
            np.add.at(counts, first, known.astype(float))
            return then(ratio(sums, counts))

        columns = _columns(values)
        left = (measure((members != model).all(axis=1), columns[:, :1]) for model in range(models))
        without = np.array([Mean.of(present(each)).value for each in left])
        return cls(measure(np.ones(len(members), bool), columns), without)

    def __sub__(self, other: "Shared") -> "Shared":
        return Shared(self.values - other.values, self.without - other.without)


Measure = Array | Shared


def _columns(measure: Measure) -> Array:
    values = np.asarray(measure.values if isinstance(measure, Shared) else measure, float)
    return values[:, None] if values.ndim == 1 else values


def per_model(measure: Measure) -> Array:
    """The measure's value for each model."""
    return _columns(measure)[:, 0]


def present(measure: Measure) -> Array:
    """The values of the models that have one."""
    return per_model(measure)[~np.isnan(per_model(measure))]


def leave_starts_out(starts: Array, groups: int) -> Array:
    """(start, column) weights of a measure: first all ones, then NaN for each group in turn."""
    left_out = np.arange(-1, groups if groups > 1 else 0)
    return np.where(starts[:, None] % groups == left_out, np.nan, 1.0)


def _covariance_from_starts(measure: Measure) -> tuple[Array, int]:
    """The jackknife's (model, model) covariance, and its degrees of freedom."""
    left_out = _columns(measure)[~np.isnan(per_model(measure)), 1:]
    groups = left_out.shape[1]
    if groups < 2:
        return np.zeros((len(left_out),) * 2), 0
    return np.atleast_2d(np.cov(left_out, bias=True)) * (groups - 1), groups - 1


def over_starts(measure: Measure) -> Mean:
    """The mean of these very models, uncertain only in the starts that they played."""
    value = Mean.of(present(measure)).value
    if np.isnan(value):
        return Mean(value)
    covariance, freedom = _covariance_from_starts(measure)
    return Mean(value, max(covariance.mean(), 0), freedom) if freedom else Mean(value)


def over_models(measure: Measure) -> Mean:
    """The mean of all the models that their recipe could give, on all starts."""
    mean, count = Mean.of(present(measure)), len(present(measure))
    if count < FEWEST_MODELS:
        return Mean(mean.value)
    if isinstance(measure, Shared):
        mean = Mean(mean.value, measure.without.var() * (len(measure.without) - 1), count - 1)
    # The luck of shared starts moves all models alike, so their spread does not show it. It is
    # their covariance, as in Obuchowski and Rockette's test.
    covariance, freedom = _covariance_from_starts(measure)
    common = max(covariance[~np.eye(count, dtype=bool)].mean(), 0)
    return mean.plus(Mean(0, common, freedom)) if freedom else mean


def mean_over_models(values: ArrayLike | Shared) -> Estimate:
    """The mean over the models that have a value, with a t interval if they are enough."""
    return over_models(values if isinstance(values, Shared) else np.asarray(values)).estimate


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
    ends = np.quantile(resampled_means(sample), _TAILS, axis=0, method="inverted_cdf")
    return list(map(Estimate, sample.mean(axis=1).tolist(), *ends.tolist()))


def bootstrap_mean(values: ArrayLike) -> Estimate:
    """The mean, with its percentile bootstrap interval."""
    return bootstrap_means(_sample(values)[None])[0]


def exponential_interval(values: ArrayLike) -> Estimate:
    """The mean, with the exact interval of an exponential fit, as in the paper's Table 1."""
    sample = _sample(values)
    high, low = 2 * sample.sum() / stats.chi2.ppf(_TAILS, 2 * len(sample))
    return Estimate(float(sample.mean()), float(low), float(high))


def paired_test(differences: ArrayLike) -> MeanTest:
    """Student's t-test of paired differences, with Cohen's d."""
    sample = _sample(differences)
    mean = Mean.of(sample)
    return MeanTest(mean.value, mean.p(), mean.effect_size(len(sample)))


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


def ratio(numerator: Array, denominator: Array) -> Array:
    """NaN, meaning no value, where the denominator is zero."""
    return numerator / np.where(denominator == 0, np.nan, denominator)
