"""Online variational inference with sampled derivations (Zhai, Boyd-Graber and Cohen 2014).

Each cache is a truncated stick-breaking process whose atoms are whole derivations. A minibatch is parsed under the
expected log weights, its sampled counts are blended into the running ones, and the derivations that it drew from a
base become new atoms. Atoms are ordered by count, and one that falls out of use is dropped. An atom's derivation is
never revised. After each pass, the Pitman-Yor parameters are drawn given the rounded counts.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import digamma

from zoo.discovery.grammar.chart import Chart, Weights, kernel, parse
from zoo.discovery.grammar.compiled import Compiled
from zoo.discovery.grammar.gibbs import Inheritance, draw_parameters
from zoo.discovery.grammar.run import Run
from zoo.discovery.grammar.strings import Text
from zoo.discovery.grammar.tables import CACHE, CUSTOMERS, ITEMS, NEXT, VALUE, Tables, count, draw, give_back, note

_BATCHES = 100  # In a pass.
_DELAY, _FORGETTING = 64, 0.6  # Step `t` has the rate (_DELAY + t) ** -_FORGETTING.
_LEAST_USE = 0.3


class Usage(NamedTuple):
    """How often utterances use each rule and atom, scaled to the whole text. Uses inside atoms are in `Run.counts`.

    An atom that utterances use is `held`: it has one customer besides the atoms that contain it.
    """

    rules: np.ndarray
    atoms: np.ndarray
    held: np.ndarray


@kernel
def _absorb(
    grammar: Compiled,
    weights: Weights,
    text: Text,
    chart: Chart,
    tables: Tables,
    counts: Weights,
    seating: Tables,
    usage: Usage,
    batch: np.ndarray,
    step: float,
) -> None:
    """Add a sampled derivation of each utterance to the usage, with weight `step`."""
    for utterance in batch:
        if not np.isfinite(parse(grammar, weights, text, chart, utterance, 0.0)):
            continue
        root = utterance + 1
        draw(grammar, weights, text, chart, tables, root, chart.inside.shape[1] - 1, 0)
        following, tables.rows[root, ITEMS] = tables.rows[root, ITEMS], 0
        while following:
            item, following, value = following, tables.items[following, NEXT], tables.items[following, VALUE]
            give_back(tables.items, item)
            if value > 0:
                usage.rules[value] += step
            else:
                usage.atoms[-value] += step
                if not usage.held[-value]:
                    usage.held[-value] = True
                    note(tables, root, value)
        count(grammar, counts, seating, root, 1)
        _forget_items(tables, root)


@kernel
def _forget_items(tables: Tables, root: int) -> None:
    while tables.rows[root, ITEMS]:
        item = tables.rows[root, ITEMS]
        tables.rows[root, ITEMS] = tables.items[item, NEXT]
        give_back(tables.items, item)


@kernel
def _release(grammar: Compiled, counts: Weights, seating: Tables, atoms: np.ndarray) -> None:
    for atom in atoms:
        note(seating, 1, -atom)
        count(grammar, counts, seating, 1, -1)


def stick_weights(sizes: np.ndarray, discount: float, concentration: float) -> tuple[np.ndarray, float]:
    """exp E[log weight] of each atom, for counts in falling order, and of the stick that remains."""
    first = sizes + 1 - discount
    second = concentration + discount * np.arange(1, len(sizes) + 1) + sizes.sum() - np.cumsum(sizes)
    both = digamma(first + second)
    remains = np.concatenate([[0], np.cumsum(digamma(second) - both)])
    return np.exp(digamma(first) - both + remains[:-1]), float(np.exp(remains[-1]))


class _Online:
    def __init__(self, run: Run) -> None:
        self.run, self.weights = run, Weights(*(part.copy() for part in run.counts))
        size = len(run.tables.rows)
        self.usage = Usage(np.zeros_like(run.counts.rules), np.zeros(size), np.zeros(size, bool))
        # Seating changes shares at once, but a batch must see the same weights throughout.
        self.seating = run.tables._replace(shares=np.zeros(size))
        self.concentrations, self.atoms = run.counts.fresh.copy(), run.inherited

    def step(self, batch: np.ndarray, rate: float, learn: bool) -> None:
        run, usage = self.run, self.usage
        usage.rules[:] *= 1 - rate
        usage.atoms[self.atoms] *= 1 - rate
        state = (run.grammar, self.weights, run.text, run.chart, run.tables, run.counts, self.seating, usage)
        _absorb(*state, batch, rate * run.utterances / len(batch))
        unused = self.atoms[usage.held[self.atoms] & (usage.atoms[self.atoms] < _LEAST_USE)]
        usage.held[unused], usage.atoms[unused] = False, 0
        _release(run.grammar, run.counts, self.seating, unused)
        run.share_out(self.weights, self.atoms, np.zeros(len(self.atoms)))
        self.atoms = np.concatenate([run.inherited, run.open_tables()])
        self._reweigh(learn)

    def _reweigh(self, learn: bool) -> None:
        run, atoms, weights, discounts = self.run, self.atoms, self.weights, self.run.tables.discounts
        caches = run.tables.rows[atoms, CACHE]
        sizes = self.usage.atoms[atoms] + run.tables.rows[atoms, CUSTOMERS] - self.usage.held[atoms]
        sizes[: len(run.inherited)] += run.prior.shares
        shares = np.zeros(len(atoms))
        for cache in range(len(discounts)):
            its = np.flatnonzero(caches == cache)
            its = its[np.argsort(-sizes[its], kind="stable")]
            if learn:
                seated = np.maximum(sizes[its].round(), 1)
                discounts[cache], self.concentrations[cache] = draw_parameters(seated, Inheritance(), run.random)
            chances, rest = stick_weights(sizes[its], discounts[cache], self.concentrations[cache])
            weights.mass[cache] = sizes[its].sum() + self.concentrations[cache]
            shares[its], weights.fresh[cache] = chances * weights.mass[cache], rest * weights.mass[cache]
        run.share_out(weights, atoms, shares)
        rules = run.counts.rules + self.usage.rules
        weights.rules[:] = np.exp(digamma(rules), where=rules > 0, out=np.zeros_like(rules))
        weights.totals[:] = np.exp(digamma(np.bincount(run.grammar.owner, rules)))


def optimise(run: Run, passes: int) -> Weights:
    """The last expected weights of the caches, and the rules' Dirichlet parameters."""
    online, steps = _Online(run), 0
    for _ in range(passes):
        batches = np.array_split(run.random.permutation(run.utterances), min(_BATCHES, run.utterances))
        for place, batch in enumerate(batches):
            online.step(batch, (_DELAY + steps) ** -_FORGETTING, place == len(batches) - 1)
            steps += 1
    return online.weights._replace(rules=run.counts.rules + online.usage.rules)
