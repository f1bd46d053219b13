"""A grammar as arrays for the chart parser.

Rules get at most two children. An adapted category becomes two symbols: its base, then itself. The chart holds
only constituents up to a fixed width, so the unadapted categories on a sentence's right edge, which may be any length,
get copies called *tails*. A tail always reaches the utterance's end, so parsing takes linear time.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from zoo.discovery.grammar.rules import Grammar

NONE = -1
FREE = 0  # The number of a weight that is always 1, for the rules that compiling adds.
PARENT, LEFT, RIGHT, WEIGHT = range(4)

_Body = tuple[tuple[str, ...], int]  # Children, and the number of the weight.


class Compiled(NamedTuple):
    """Symbols are numbered so that an only child comes before its parent. The last is the start symbol.

    Attributes:
        by_parent: The rules, as rows of parent, left child, right child and weight number. An ordinary rule with one
            child has no right child, and a tail's has no left child.
        parent_starts: Where each symbol's rows begin in `by_parent`.
        by_left: The rules that are not tails', sorted by left child.
        left_starts: Where each symbol's rows begin in `by_left`.
        owner: For each weight, the number of the category whose distribution it is part of.
        lexical: The symbols that rewrite to a unit. With `P` of them, the weight of the `p`th for unit `u` is number
            `first_lexical + u * P + p`, so new units only add weights at the end.
        base_of: For each symbol, the cache whose base it is, if any.
        bases: Each cache's base symbol.
        limits: For each cache, how many of the first symbols it takes to parse its base.
        end: The first tail, which matches the utterance's end.
    """

    by_parent: np.ndarray
    parent_starts: np.ndarray
    by_left: np.ndarray
    left_starts: np.ndarray
    owner: np.ndarray
    lexical: np.ndarray
    first_lexical: int
    base_of: np.ndarray
    bases: np.ndarray
    limits: np.ndarray
    end: int


@dataclass(frozen=True)
class Parser:
    """A compiled grammar with the Dirichlet `prior` of its weights, and the symbol of each category."""

    arrays: Compiled
    prior: np.ndarray
    symbols: dict[str, int]


def compile_grammar(grammar: Grammar, units: Sequence[str], vowels: np.ndarray) -> Parser:
    categories = grammar.categories
    bodies: dict[str, list[_Body]] = {name: [] for name in categories}
    emitted: dict[str, dict[str, float]] = {name: {} for name in grammar.classes}
    owners, prior = [""], [1.0]
    for parent, children, weight in grammar.rules:
        if len(children) == 1 and children[0] not in categories:
            emitted.setdefault(parent, {})[children[0]] = weight
            continue
        # Names with a space in them are ours, since no grammar can have one.
        emitted |= {f"unit {child}": {child: 1.0} for child in children if child not in categories}
        bodies[parent].append((tuple(c if c in categories else f"unit {c}" for c in children), len(prior)))
        owners.append(parent)
        prior.append(weight)
    bodies |= {name: [] for name in emitted if name not in bodies}
    for name in categories:
        if name not in grammar.adaptors and name not in emitted:
            _turn_right(bodies, name)
    _binarise(bodies)
    inner = {name: f"base {name}" if name in grammar.adaptors else name for name in bodies}
    tails = _tails(bodies, grammar.start, {*grammar.adaptors, *emitted, *(n for n in grammar.levels if n in bodies)})
    order = _ordered(bodies, [body[0][0] for rules in tails.values() for body in rules if body[0][0]])
    names = [each for name in order for each in dict.fromkeys((inner[name], name))]
    number = {name: place for place, name in enumerate([*names, "the end", *tails])} | {"": NONE}
    rows = [
        (number[parent], *(number[child] for child in (*children, "")[:2]), weight)
        for parent, rules in [*((inner[name], bodies[name]) for name in order), *tails.items()]
        for children, weight in rules
    ]
    by_parent, end = np.array(rows, np.int64), number["the end"]
    ordinary = by_parent[by_parent[:, PARENT] < end]
    by_left = ordinary[np.argsort(ordinary[:, LEFT], kind="stable")]
    bases = np.array([number[inner[name]] for name in grammar.adaptors], np.int64)
    base_of = np.full(len(number), NONE)
    base_of[bases] = np.arange(len(bases))
    owner_numbers = {name: place for place, name in enumerate(dict.fromkeys([*owners, *emitted]))}
    arrays = Compiled(
        by_parent,
        np.searchsorted(by_parent[:, PARENT], np.arange(len(number))),
        by_left,
        np.searchsorted(by_left[:, LEFT], np.arange(end + 1)),
        np.array([owner_numbers[name] for name in [*owners, *list(emitted) * len(units)]]),
        np.array([number[inner[name]] for name in emitted]),
        len(prior),
        base_of,
        bases,
        np.array([1 + max(number[n] for n in _ordered(bodies, [name])) for name in grammar.adaptors], np.int64),
        end,
    )
    weights = np.concatenate([prior, _lexical_prior(grammar, emitted, units, vowels).ravel()])
    return Parser(arrays, weights, {name: number[name] for name in categories if name in number})


def _lexical_prior(
    grammar: Grammar, emitted: dict[str, dict[str, float]], units: Sequence[str], vowels: np.ndarray
) -> np.ndarray:
    """A unit that a grammar file does not name may be any category that lists several units."""
    prior = np.array([[weights.get(unit, 0.0) for weights in emitted.values()] for unit in units])
    prior[~prior.any(1)] = [min(weights.values()) if len(weights) > 1 else 0 for weights in emitted.values()]
    for place, name in enumerate(grammar.classes):
        prior[:, place] = {"Unit": True, "Vowel": vowels, "Consonant": ~vowels}[name]
    return prior


def _turn_right(bodies: dict[str, list[_Body]], name: str) -> None:
    """Rewrite `A --> A x | y` as a right recursion with the same weights, so that it can be a tail."""
    loops = [(children[1:], weight) for children, weight in bodies[name] if children[0] == name]
    if loops:
        more = f"more {name}"
        for each, rules in ((name, [body for body in bodies[name] if body[0][0] != name]), (more, loops)):
            bodies[each] = rules + [((*children, more), weight) for children, weight in rules]


def _binarise(bodies: dict[str, list[_Body]]) -> None:
    for rules in list(bodies.values()):
        for place, (children, weight) in enumerate(rules):
            while len(children) > 2:
                rest = f"rest {len(bodies)}"
                bodies[rest], children = [(children[-2:], FREE)], (*children[:-2], rest)
            rules[place] = (children, weight)


def _tails(bodies: dict[str, list[_Body]], start: str, bounded: set[str]) -> dict[str, list[_Body]]:
    """The tails' rules, with only children before their parents and the start symbol's last."""
    names = _ordered({n: [] if n in bounded else [(c[-1:], w) for c, w in r] for n, r in bodies.items()}, [start])
    tails: dict[str, list[_Body]] = {}
    for name in (name for name in _ordered(bodies, names) if name in names):
        rules: list[_Body] = [
            ((("", *children)[-2], f"tail {children[-1]}"), weight) for children, weight in bodies[name]
        ]
        tails[f"tail {name}"] = [((name, "the end"), FREE)] if name in bounded else rules
    return tails | {"the start": [(("", f"tail {start}"), FREE)]}


def _ordered(bodies: dict[str, list[_Body]], roots: Sequence[str]) -> list[str]:
    """The roots and all below them. Low symbols come early, and an only child always before its parent."""

    def children_first(tops: Sequence[str], most_children: int) -> list[str]:
        seen, order = set(), []
        stack = [(name, False) for name in reversed(tops)]
        while stack:
            name, finished = stack.pop()
            if finished:
                order.append(name)
            elif name not in seen:
                seen.add(name)
                stack.append((name, True))
                stack += [(c, False) for cs, _ in bodies[name] if len(cs) <= most_children for c in cs]
        return order

    return children_first(children_first(roots, 2), 1)
