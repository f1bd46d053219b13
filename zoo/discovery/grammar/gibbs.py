"""A blocked Gibbs sampler over utterances and table labels (Johnson and Goldwater 2009).

Each derivation is drawn from the PCFG that the other derivations imply, without the Metropolis-Hastings step that
would correct for a string repeated inside it. So its stationary distribution only approximates the posterior.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from zoo.discovery.grammar.chart import Weights
from zoo.discovery.grammar.run import Run
from zoo.discovery.grammar.tables import CACHE, CUSTOMERS, draw_all, resample

_DISCOUNTS = np.linspace(0.01, 0.97, 33)[:, None]
_CONCENTRATIONS = np.geomspace(0.1, 1e5, 43)
_SHAPE, _SCALE = 0.1, 1e4


def sample(run: Run, passes: int) -> Weights:
    """The mean counts over the later half of the passes."""
    total, kept = Weights(*(np.zeros_like(part) for part in run.counts)), (passes + 1) // 2
    state = (run.grammar, run.counts, run.text, run.chart, run.tables)
    if run.batch_start:
        draw_all(*state)
    for now in range(1, passes + 1):
        resample(*state, run.random.permutation(run.utterances) + 1, now)
        resample(*state, run.random.permutation(run.open_tables()), now)
        _resample_parameters(run)
        if now > passes - kept:
            for sums, part in zip(total, run.counts, strict=True):
                sums += part
    return Weights(*(sums / kept for sums in total))


class Inheritance(NamedTuple):
    """A pretrained cache's weight for its base, its total weight, and the new customers at its tables."""

    fresh: float = 0
    mass: float = 0
    customers: int = 0


def log_seating(sizes: np.ndarray, discount: np.ndarray, concentration: np.ndarray, old: Inheritance) -> np.ndarray:
    """The Pitman-Yor log probability of new tables with these numbers of customers, for a column of discounts."""
    distinct, repeats = np.unique(sizes, return_counts=True)
    ratio, mass = (concentration + old.fresh) / discount, concentration + old.mass
    opening = len(sizes) * np.log(discount) + gammaln(ratio + len(sizes)) - gammaln(ratio)
    joining = ((gammaln(distinct - discount) - gammaln(1 - discount)) * repeats).sum(1, keepdims=True)
    return opening + joining + gammaln(mass) - gammaln(mass + sizes.sum() + old.customers)


def draw_parameters(sizes: np.ndarray, old: Inheritance, random: np.random.Generator) -> tuple[float, float]:
    """A discount and a concentration from their posterior on a grid, under a uniform and a vague gamma prior."""
    log_chances = log_seating(sizes, _DISCOUNTS, _CONCENTRATIONS, old)
    log_chances += _SHAPE * np.log(_CONCENTRATIONS) - _CONCENTRATIONS / _SCALE + random.gumbel(size=log_chances.shape)
    row, column = np.unravel_index(log_chances.argmax(), log_chances.shape)
    return _DISCOUNTS[row, 0], _CONCENTRATIONS[column]


def _resample_parameters(run: Run) -> None:
    tables, discounts = run.open_tables(), run.tables.discounts
    caches, customers = run.tables.rows[tables, CACHE], run.tables.rows[tables, CUSTOMERS]
    for cache in range(len(discounts)):
        sizes = customers[caches == cache]
        joined = run.tables.rows[run.inherited[run.prior.caches == cache], CUSTOMERS].sum()
        old = Inheritance(run.prior.fresh[cache], run.prior.mass[cache], joined)
        discounts[cache], concentration = draw_parameters(sizes, old, run.random)
        run.counts.fresh[cache] = concentration + old.fresh + discounts[cache] * len(sizes)
        run.counts.mass[cache] = concentration + old.mass + sizes.sum() + old.customers
    shares = np.concatenate([customers - discounts[caches], run.tables.shares[run.inherited]])
    run.share_out(run.counts, np.concatenate([tables, run.inherited]), shares)
