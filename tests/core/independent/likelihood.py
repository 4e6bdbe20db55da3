"""The likelihood of a pyhf workspace and its gradient, written straight from the workspace.

A point x holds μ first and then the nuisance parameters, and arrays of points are rows. A *cell*
is one sample in one bin. Bounds are Limit Lab's: those written in the measurement hold, pyhf's
defaults do not, and no factor is negative.
"""

from typing import NamedTuple

import numpy as np

# A factor's lower bound. Above 0, so that a yield over its factor is the yield's derivative.
TINY = 1e-12
# Where a mean falls below this part of its count, the Poisson term goes on as a parabola, so that
# a minimiser that steps too far is led back. No fit ends there.
FLOOR = 1e-4
POWERS = np.arange(7)


class Data(NamedTuple):
    """Each bin's count, and the value at which each parameter's constraint peaks."""

    counts: np.ndarray
    centres: np.ndarray


class Parameter(NamedTuple):
    """`precision` is 1/σ² of a normal constraint, and `tau` the count of a Poisson one at 1."""

    centre: float = 1.0
    low: float = TINY
    high: float = np.inf
    precision: float = 0.0
    tau: float = 0.0
    start: float = 1.0
    fixed: bool = False


def _code4(up, down):
    """Coefficients of the polynomial through 1 that joins up^θ and down^−θ smoothly at ±1."""
    k = POWERS[1:]
    rows, values = [], []
    for at, ratio in (1.0, up), (-1.0, down):
        slope = at * np.log(ratio)
        rows += [at**k, k * at ** (k - 1), k * (k - 1) * at ** (k - 2)]
        values += [ratio - 1, ratio * slope, ratio * slope**2]
    solved = np.einsum("kj,jps->pks", np.linalg.inv(rows), np.array(values))
    return np.concatenate([np.ones_like(up)[:, None], solved], axis=1)


def _modifiers(workspace):
    for channel in workspace["channels"]:
        for sample in channel["samples"]:
            for modifier in sample["modifiers"]:
                yield channel, sample, modifier


def _parameters(workspace):
    """Each parameter by name, μ first, and the names that a modifier has in a channel's bins."""
    config = workspace["measurements"][0]["config"]
    settings = {entry["name"]: entry for entry in config["parameters"]}
    groups = {config["poi"]: []}
    for channel, sample, modifier in _modifiers(workspace):
        groups.setdefault(modifier["name"], []).append((channel["name"], sample, modifier))

    found = {}
    for name, uses in groups.items():
        kind = uses[0][2]["type"]
        if kind in ("normsys", "histosys"):
            each = [Parameter(centre=0.0, low=-np.inf, precision=1.0, start=0.0)]
        elif kind in ("staterror", "shapesys"):
            if len({channel for channel, _, _ in uses}) > 1:
                raise NotImplementedError(f"{name} is used in several channels")
            total = np.sum([sample["data"] for _, sample, _ in uses], axis=0)
            variance = np.sum([np.square(modifier["data"]) for _, _, modifier in uses], axis=0)
            key = "precision" if kind == "staterror" else "tau"
            each = [
                Parameter(**{key: y**2 / v}) if y > 0 and v > 0 else Parameter(fixed=True)
                for y, v in zip(total, variance, strict=True)
            ]
        else:
            each = [Parameter()] * (len(uses[0][1]["data"]) if kind == "shapefactor" else 1)
        given = {} if name == config["poi"] else settings.get(name, {})
        for i, p in enumerate(each):
            if "bounds" in given:
                p = p._replace(low=max(p.low, given["bounds"][i][0]), high=given["bounds"][i][1])
            if "inits" in given:
                p = p._replace(start=given["inits"][i])
            if "sigmas" in given and not p.fixed:
                p = p._replace(precision=given["sigmas"][i] ** -2)
            if "auxdata" in given:
                p = p._replace(centre=given["auxdata"][i] / (p.tau or 1))
            label = f"{name}[{i}]" if len(each) > 1 else name
            found[label] = p._replace(fixed=p.fixed or given.get("fixed", False))
    found[config["poi"]] = Parameter(low=0.0)
    return found


def _poisson(n, mean):
    """The Poisson deviance and its derivative with respect to the mean."""
    positive = n > 0
    count = np.where(positive, n, 1.0)
    safe = np.maximum(mean, FLOOR * count)
    excess = (safe - count) / count
    value, slope = 2 * count * (excess - np.log1p(excess)), 2 * (1 - count / safe)
    below, curvature = mean - safe, 2 * count / safe**2
    value, slope = value + below * (slope + curvature * below / 2), slope + curvature * below
    return np.where(positive, value, 2 * mean), np.where(positive, slope, 2.0)


class Likelihood:
    """The deviance, −2 ln L against the saturated model, of the workspace's first measurement."""

    def __init__(self, workspace):
        parameters = _parameters(workspace)
        names = list(parameters)
        index = {name: i for i, name in enumerate(names)}
        samples = [(c, s) for c in workspace["channels"] for s in c["samples"]]
        observed = {entry["name"]: entry["data"] for entry in workspace["observations"]}
        counts, first_bin = [], {}
        for channel in workspace["channels"]:
            first_bin[channel["name"]] = len(counts)
            counts += observed[channel["name"]]

        self.nominal = np.concatenate([s["data"] for _, s in samples]).astype(float)
        shape = len(names), len(self.nominal)
        power, above, below = np.zeros(shape), np.zeros(shape), np.zeros(shape)
        up, down = np.ones((2, len(names), len(samples)))
        self.to_bins = np.zeros((shape[1], len(counts)))
        self.to_samples = np.zeros((shape[1], len(samples)))
        end = 0
        for row, (channel, sample) in enumerate(samples):
            bins = np.arange(len(sample["data"]))
            cells, end = end + bins, end + len(bins)
            self.to_bins[cells, first_bin[channel["name"]] + bins] = 1
            self.to_samples[cells, row] = 1
            for modifier in sample["modifiers"]:
                name, data = modifier["name"], modifier["data"]
                if modifier["type"] == "normsys":
                    up[index[name], row], down[index[name], row] = data["hi"], data["lo"]
                elif modifier["type"] == "histosys":
                    above[index[name], cells] = data["hi_data"] - self.nominal[cells]
                    below[index[name], cells] = self.nominal[cells] - data["lo_data"]
                elif name in index:
                    power[index[name], cells] = 1
                else:
                    power[[index[f"{name}[{i}]"] for i in bins], cells] = 1

        self.is_signal, power[0] = power[0] > 0, 0
        self.factors = np.flatnonzero(power.any(axis=1))
        self.power = power[self.factors]
        self.shifts = np.flatnonzero(above.any(axis=1) | below.any(axis=1))
        self.odd, self.even = (above + below)[self.shifts] / 2, (above - below)[self.shifts] / 2
        self.norms = np.flatnonzero(((up != 1) | (down != 1)).any(axis=1))
        up, down = up[self.norms], down[self.norms]
        self.log_ratios = np.log([down, up])
        self.polynomial = _code4(up, down)
        self.derivative = self.polynomial[:, 1:] * POWERS[1:, None]

        centres, low, high, self.precision, self.tau, start, fixed = map(
            np.array, zip(*parameters.values(), strict=True)
        )
        self.names, self.start = names, np.clip(start, low, high).astype(float)
        self.low, self.high = np.where(fixed, start, low), np.where(fixed, start, high)
        self.precision, self.tau = self.precision * ~fixed, self.tau * ~fixed
        self.poissons = np.flatnonzero(self.tau)
        self.data = Data(np.array(counts, float), centres.astype(float))

    def _normsys(self, x):
        """Each sample's factor, and its logarithm's derivatives as (parameter, point, sample)."""
        theta = x[:, self.norms].T
        powers = np.empty((*theta.shape, 7))
        powers[..., 0], powers[..., 1:] = 1, theta[..., None]
        np.multiply.accumulate(powers, axis=2, out=powers)
        each, slope = powers @ self.polynomial, powers[..., :6] @ self.derivative
        outside = np.nonzero(np.abs(theta) > 1)
        far = theta[outside][:, None]
        log_ratio = self.log_ratios[(far[:, 0] > 0).astype(int), outside[0]]
        each[outside] = np.exp(np.minimum(np.abs(far) * log_ratio, 50))  # no overflow in a step
        slope /= each
        slope[outside] = np.sign(far) * log_ratio
        return each.prod(axis=0), slope

    def means(self, x):
        """The bins' means, and a function from weights w to the gradient of Σ w·mean."""
        x = np.atleast_2d(x)
        theta = x[:, self.shifts]
        inner = np.minimum(np.maximum(theta, -1), 1)
        square = inner**2
        # pyhf's code4p: |θ|, rounded off between −1 and 1.
        bend = square * (15 + square * (3 * square - 10)) / 8 + np.abs(theta - inner)
        bend_slope = inner * (15 + square * (9 * square - 20)) / 4
        norm, norm_slope = self._normsys(x)
        factors = np.maximum(x[:, self.factors], TINY)
        scale = np.exp(np.log(factors) @ self.power) * (norm @ self.to_samples.T)
        at_unit_mu = scale * (self.nominal + theta @ self.odd + bend @ self.even)
        strength = np.where(self.is_signal, x[:, :1], 1.0)
        yields = strength * at_unit_mu

        def gradient(weights):
            w = weights @ self.to_bins.T
            found = np.zeros((len(w), x.shape[1]))
            weighted, scaled = w * yields, w * strength * scale
            found[:, 0] = (w * at_unit_mu) @ self.is_signal
            found[:, self.factors] = weighted @ self.power.T / factors
            found[:, self.shifts] = scaled @ self.odd.T + bend_slope * (scaled @ self.even.T)
            by_sample = weighted @ self.to_samples
            found[:, self.norms] += np.einsum("pks,ks->kp", norm_slope, by_sample)
            return found

        return yields @ self.to_bins, gradient

    def evaluate(self, x, data, penalty=None):
        """The deviance, its gradient and the bins' means, for each row of x.

        `penalty(means)` gives a further term for each bin, and its derivative.
        """
        x = np.atleast_2d(x)
        means, gradient = self.means(x)
        tau, bins = self.tau[self.poissons], means.shape[1]
        terms, slopes = _poisson(
            np.concatenate([data.counts, tau * data.centres[self.poissons]]),
            np.concatenate([means, tau * x[:, self.poissons]], axis=1),
        )
        if penalty:
            more, more_slope = penalty(means)
            terms[:, :bins] += more
            slopes[:, :bins] += more_slope
        pull = x - data.centres
        slope = gradient(slopes[:, :bins]) + 2 * self.precision * pull
        slope[:, self.poissons] += tau * slopes[:, bins:]
        return terms.sum(axis=1) + pull**2 @ self.precision, slope, means

    def deviance(self, x, data):
        """At one point. It is infinite where a mean is negative by more than a fit's rounding."""
        value, _, means = self.evaluate(x, data)
        return float(value[0]) if means.min() > -1e-6 else np.inf

    def jacobian(self, x):
        """The means at one point, and their derivatives as (bin, parameter)."""
        means, gradient = self.means(x)
        return means[0], gradient(np.eye(means.shape[1]))

    def information(self, x, data):
        """Roughly half the deviance's curvature: Fisher's information, kept positive definite."""
        means, jacobian = self.jacobian(x)
        variance = np.maximum(np.maximum(np.abs(means), data.counts), 0.1)
        found = jacobian.T @ (jacobian / variance[:, None])
        own = self.precision + self.tau
        return found + np.diag(np.where(own > 0, own, 1e-8 * np.diag(found) + 1e-8))

    def asimov(self, x):
        """The data, auxiliary measurements included, that the point x fits exactly."""
        means = self.means(x)[0][0]
        return Data(np.where(means > 1e-6, means, 0.0), x.copy())

    def point(self, mu, values):
        """The point with the named values. A parameter that is not named moves no yield."""
        idle = np.clip(
            np.where(self.precision + self.tau, self.data.centres, self.start), self.low, self.high
        )
        x = np.array([values.get(name, v) for name, v in zip(self.names, idle, strict=True)])
        x[0] = mu
        return np.clip(x, self.low, self.high)
