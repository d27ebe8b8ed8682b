"""The likelihood that draws the proxy at each age, independently, from its kernel density.

That density is a mixture of normals, so the target is one too and the proxy integrates out.
"""

from typing import NamedTuple

import numpy as np

from xr_agedepth._jit import kernel
from xr_agedepth._types import Floats, Ints
from xr_agedepth.inference.calibration.likelihood import (
    LOG_TWO_PI,
    Refined,
    batches,
    joined,
    residual_variance,
)
from xr_agedepth.inference.calibration.loading import draw_curves
from xr_agedepth.inference.calibration.relations import Line, Relation

MAX_JOINT_KERNELS = 256


class Kernels(NamedTuple):
    """Centres (age, kernel, proxy), weights (age, kernel), and each age's kernel covariance."""

    centres: Floats
    weights: Floats
    covariance: Floats


def binned_kernels(proxy: Floats) -> Kernels:
    """Scott's density of one proxy, on evenly spaced centres at most a bandwidth apart.

    Sharing each value between two centres adds variance, which is taken off the kernels.
    """
    columns = [column[~np.isnan(column)] for column in np.ascontiguousarray(proxy[:, :, 0].T)]
    binned = [_bin(column) for column in columns]
    size = max(2, *(centres.size for centres, _, _ in binned))
    kernels = Kernels(
        np.empty((len(binned), size, 1)),
        np.zeros((len(binned), size)),
        np.empty((len(binned), 1, 1)),
    )
    for age, (centres, weights, variance) in enumerate(binned):
        kernels.centres[age] = centres[-1]
        kernels.centres[age, : centres.size, 0] = centres
        kernels.weights[age, : centres.size] = weights
        kernels.covariance[age] = variance
    return kernels


def _bin(values: Floats) -> tuple[Floats, Floats, float]:
    low, high = values.min(), values.max()
    if high - low <= 1e-12 * abs(low):
        return values[:1], np.ones(1), 0.0
    bandwidth = values.std(ddof=1) * values.size**-0.2
    centres, step = np.linspace(low, high, int((high - low) / bandwidth) + 2, retstep=True)
    position = (values - low) / step
    left = position.astype(np.int64).clip(max=centres.size - 2)
    share = (position - left).clip(max=1)
    weights = np.bincount(left, 1 - share, centres.size) + np.bincount(
        left + 1, share, centres.size
    )
    return centres, weights / values.size, bandwidth**2 - step**2 * np.mean(share * (1 - share))


def joint_kernels(proxy: Floats, rng: np.random.Generator) -> Kernels:
    """Scott's density of several proxies together, centred on a random set of iterations."""
    count = min(len(proxy), MAX_JOINT_KERNELS)
    centres = draw_curves(proxy, count, rng).transpose(1, 0, 2)
    offsets = centres - centres.mean(axis=1, keepdims=True)
    factor = count ** (-2 / (proxy.shape[2] + 4)) / max(count - 1, 1)
    return Kernels(centres, np.full(centres.shape[:2], 1 / count), factor * offsets.mT @ offsets)


class Mixture:
    """Any relation. A curve is taken to be straight across the width of each kernel."""

    def __init__(self, kernels: Kernels, target: Floats, relation: Relation) -> None:
        self._kernels, self._target, self._relation = kernels, target, relation

    def _components(self, parameters: Floats) -> tuple[Floats, Floats, Floats]:
        """The target's mean, gradient in the proxies and variance, by sample, age and kernel."""
        centres, _, covariance = self._kernels
        coefficients = parameters[:, :-1]
        if isinstance(self._relation, Line):
            slopes = coefficients[:, :-1]
            means = np.tensordot(slopes, centres, (1, 2)) + coefficients[:, -1, None, None]
            gradient = slopes[:, None, None]
            signal = np.einsum("sp,apq,sq->sa", slopes, covariance, slopes)[:, :, None]
        else:
            means = self._relation(centres.reshape(1, -1, 1), coefficients)
            means = means.reshape(-1, *centres.shape[:2])
            run = np.gradient(centres[:, :, 0], axis=1)
            slopes = np.gradient(means, axis=2) / np.where(run > 0, run, np.inf)
            gradient, signal = slopes[..., None], slopes**2 * covariance[:, 0]
        noise = residual_variance(parameters[:, -1], self._target)
        return means, gradient, signal + noise[:, None, None]

    def _weigh(self, means: Floats, variances: Floats) -> tuple[Floats, Floats]:
        """Each kernel's part in each observation's likelihood, to scale, and the log of that."""
        parts = np.square(self._target[:, None] - means)
        parts /= -2 * variances
        top = parts.max(axis=2, keepdims=True)
        parts -= top
        # The floor avoids subnormal numbers, which are slow.
        np.exp(parts.clip(min=-500, out=parts), out=parts)
        parts *= self._kernels.weights
        parts /= np.sqrt(variances)
        return parts, np.log(parts.sum(axis=2)) + top[:, :, 0] - LOG_TWO_PI / 2

    def __call__(self, parameters: Floats) -> Floats:
        out = np.empty(len(parameters))
        for batch in batches(len(parameters), self._kernels.weights.size):
            means, _, variances = self._components(parameters[batch])
            out[batch] = self._weigh(means, variances)[1].sum(axis=1)
        return out

    def refine(self, parameters: Floats, curves: Floats, rng: np.random.Generator) -> Refined:
        parts = []
        for batch in batches(len(parameters), self._kernels.weights.size):
            means, gradient, variances = self._components(parameters[batch])
            shares, pointwise = self._weigh(means, variances)
            running = shares.cumsum(axis=2)
            picked = (running < running[:, :, -1:] * rng.random((*pointwise.shape, 1))).sum(axis=2)
            index = (*np.indices(picked.shape, sparse=True), picked)
            gradient = np.broadcast_to(gradient, (*means.shape, gradient.shape[-1]))[index]
            drawn = self._condition(picked, means[index], gradient, parameters[batch, -1], rng)
            parts.append(Refined(*drawn, pointwise))
        return joined(parts)

    def _condition(
        self, picked: Ints, means: Floats, gradient: Floats, sigma: Floats, rng: np.random.Generator
    ) -> tuple[Floats, Floats]:
        """The proxy and the target it implies, given the kernel that each came from."""
        centres, _, covariance = self._kernels
        scales, axes = np.linalg.eigh(covariance)
        noise = rng.standard_normal((*picked.shape, centres.shape[2])) * np.sqrt(scales.clip(min=0))
        offsets = np.einsum("apq,saq->sap", axes, noise)
        reach = np.einsum("apq,saq->sap", covariance, gradient)
        errors = sigma[:, None] * rng.standard_normal(picked.shape)
        miss = self._target - means - (gradient * offsets).sum(axis=2) - errors
        variance = (gradient * reach).sum(axis=2) + residual_variance(sigma, self._target)[:, None]
        offsets += reach * (miss / variance)[:, :, None]
        proxy = centres[np.arange(len(centres)), picked] + offsets
        return proxy, means + (gradient * offsets).sum(axis=2)


class EvenMixture(Mixture):
    """A line through one proxy's evenly spaced kernels, which needs few exponentials."""

    def _sweep(self, parameters: Floats, uniforms: Floats) -> tuple[Floats, Ints]:
        centres, weights, covariance = self._kernels
        slope, intercept, sigma = np.array(parameters.T, order="C")
        step = centres[:, 1, 0] - centres[:, 0, 0]
        ages = np.column_stack([self._target, centres[:, 0, 0], step, covariance[:, 0, 0]])
        sizes = centres[:, :, 0].argmax(axis=1) + 1
        variance = residual_variance(sigma, self._target)
        return _even_mixture(slope, intercept, variance, ages, weights, sizes, uniforms)

    def __call__(self, parameters: Floats) -> Floats:
        out = np.empty(len(parameters))
        for batch in batches(len(parameters), self._target.size):
            out[batch] = self._sweep(parameters[batch], np.empty((0, 0)))[0].sum(axis=1)
        return out

    def refine(self, parameters: Floats, curves: Floats, rng: np.random.Generator) -> Refined:
        pointwise, picked = self._sweep(parameters, rng.random(curves.shape[:2]))
        centres = self._kernels.centres[np.arange(self._target.size), picked]
        means = self._relation(centres, parameters[:, :2])
        gradient = np.broadcast_to(parameters[:, None, :1], centres.shape)
        return Refined(*self._condition(picked, means, gradient, parameters[:, 2], rng), pointwise)


@kernel
def _even_mixture(
    slope: Floats,
    intercept: Floats,
    noise: Floats,
    ages: Floats,
    weights: Floats,
    sizes: Ints,
    uniforms: Floats,
) -> tuple[Floats, Ints]:
    """Log likelihoods (sample, age) and, if ``uniforms`` are given, a kernel drawn for each."""
    pointwise = np.empty((slope.size, len(ages)))
    picked = np.zeros(uniforms.shape, np.int64)
    parts = np.empty(weights.shape[1])
    for i in range(len(ages)):
        size = sizes[i]
        for s in range(slope.size):
            precision = 1 / (slope[s] * slope[s] * ages[i, 3] + noise[s])
            step = slope[s] * ages[i, 2]
            miss = ages[i, 0] - intercept[s] - slope[s] * ages[i, 1]
            position = miss / step + 0.5
            nearest = int(min(position, size - 1)) if position > 0 else 0
            miss -= nearest * step
            # Outwards from the nearest kernel, the ratio of neighbours shrinks by one factor.
            decay = np.exp(-step * step * precision)
            total = parts[nearest] = weights[i, nearest]
            for side, stop in ((1, size), (-1, -1)):
                height, ratio = 1.0, np.exp((side * miss - step / 2) * step * precision)
                for k in range(nearest + side, stop, side):
                    if height < 1e-100 or ratio < 1e-100:  # Subnormal numbers are slow.
                        height = ratio = 0.0
                    height *= ratio
                    ratio *= decay
                    parts[k] = height * weights[i, k]
                    total += parts[k]
            pointwise[s, i] = np.log(total * np.sqrt(precision)) - 0.5 * (
                miss * miss * precision + LOG_TWO_PI
            )
            if uniforms.size:
                k, left = 0, total * uniforms[s, i] - parts[0]
                while left > 0 and k < size - 1:
                    k += 1
                    left -= parts[k]
                picked[s, i] = k
    return pointwise, picked
