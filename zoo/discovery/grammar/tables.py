"""The Chinese restaurants of the adapted categories: drawing a derivation from a chart, and counting it.

A table is one cached derivation. It lists the rules that it used and the tables that its children sit at, and these
count once however many customers it has. An utterance's derivation is a table in no restaurant.
"""

from typing import NamedTuple

import numpy as np

from zoo.discovery.grammar.chart import Chart, Weights, fill, kernel, parse
from zoo.discovery.grammar.compiled import FREE, LEFT, NONE, RIGHT, WEIGHT, Compiled
from zoo.discovery.grammar.strings import UNIQUE, Text

# A table's columns. NEXT links the tables of one string, and also the unused rows. Row 0 ends a list.
NEXT, CACHE, NUMBER, FIRST, LENGTH, CUSTOMERS, ITEMS, DRAWN = range(8)
VALUE = 1  # An item's other column: a weight's number, or minus a table's.
INHERITED = 0  # The LENGTH of a table that stands for a pretrained model's entry, and never closes.


class Tables(NamedTuple):
    """Attributes:
    rows: The tables. Row 0 holds the first unused row and the last row ever used; so does that of `items`.
    heads: By string and cache, the first table.
    shares: Each table's part of `Weights.cached`.
    discounts: What a new table's first customer leaves to the base, for each cache.
    random: The state of a SplitMix64 generator.
    """

    rows: np.ndarray
    items: np.ndarray
    heads: np.ndarray
    shares: np.ndarray
    discounts: np.ndarray
    stack: np.ndarray
    random: np.ndarray


@kernel
def _uniform(state: np.ndarray) -> float:
    state[0] += np.uint64(0x9E3779B97F4A7C15)
    bits = (state[0] ^ (state[0] >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return ((bits ^ (bits >> np.uint64(31))) >> np.uint64(11)) * 2.0**-53


@kernel
def _take(pool: np.ndarray) -> int:
    row = pool[0, NEXT]
    if row:
        pool[0, NEXT] = pool[row, NEXT]
        return row
    pool[0, 1] += 1
    if pool[0, 1] == len(pool):
        raise MemoryError("the adaptor grammar's tables are full")
    return pool[0, 1]


@kernel
def give_back(pool: np.ndarray, row: int) -> None:
    pool[row, NEXT], pool[0, NEXT] = pool[0, NEXT], row


@kernel
def note(tables: Tables, table: int, value: int) -> None:
    if value != FREE:
        item = _take(tables.items)
        tables.items[item, NEXT], tables.items[item, VALUE] = tables.rows[table, ITEMS], value
        tables.rows[table, ITEMS] = item


@kernel
def _push(stack: np.ndarray, depth: int, table: int, symbol: int, start: int, length: int) -> int:
    stack[depth, 0], stack[depth, 1], stack[depth, 2], stack[depth, 3] = table, symbol, start, length
    return depth + 1


@kernel
def _pick_rule(grammar: Compiled, chart: Chart, symbol: int, start: int, length: int, point: float) -> tuple:
    """The rule and left child's length at which the running sum passes `point`, and what remains of that."""
    inside, rules, chosen, split, left_over = chart.inside, grammar.by_parent, NONE, 0, point
    for row in range(grammar.parent_starts[symbol], grammar.parent_starts[symbol + 1]):
        left, right, chance = rules[row, LEFT], rules[row, RIGHT], chart.chances[rules[row, WEIGHT]]
        if left == NONE or right == NONE:
            value = chance * inside[start, max(left, right), length]
            if value > 0:
                chosen, split, left_over = row, length, left_over - value
        else:
            for middle in range(1, min(chart.reach[start, left], length - 1 if length else inside.shape[2]) + 1):
                if length == 0:
                    chance /= chart.scales[start + middle - 1]
                rest = inside[start + middle, right, max(length - middle, 0)]
                value = chance * inside[start, left, middle] * rest
                if value > 0:
                    chosen, split, left_over = row, middle, left_over - value
                    if left_over < 0:
                        break
        if left_over < 0:
            break
    return chosen, split, left_over


@kernel
def _pick_table(tables: Tables, head: int, point: float) -> int:
    table, left_over = head, point - tables.shares[head]
    while left_over >= 0 and tables.rows[table, NEXT]:
        table = tables.rows[table, NEXT]
        left_over -= tables.shares[table]
    return table


@kernel
def draw(
    grammar: Compiled, weights: Weights, text: Text, chart: Chart, tables: Tables, root: int, top: int, span: int
) -> None:
    """Sample how the symbol `top` derives the chart's string, as the items of table `root`. Nothing is counted."""
    rows, stack, first = tables.rows, tables.stack, tables.rows[root, FIRST]
    depth = _push(stack, 0, root, top, 0, span)
    while depth:
        depth -= 1
        table, symbol, start, length = stack[depth, 0], stack[depth, 1], stack[depth, 2], stack[depth, 3]
        if symbol == grammar.end:
            continue
        point = _uniform(tables.random) * chart.inside[start, symbol, length]
        cache = grammar.base_of[symbol - 1]
        if cache != NONE:
            number = text.numbers[first + start, length - 1]
            head, point = tables.heads[number, cache], point * weights.mass[cache]
            if head and point < weights.cached[number, cache]:
                child = _pick_table(tables, head, point)
            else:
                child = _take(rows)
                rows[child, CACHE], rows[child, NUMBER] = cache, number
                rows[child, FIRST], rows[child, LENGTH] = first + start, length
                rows[child, CUSTOMERS], rows[child, ITEMS], rows[child, DRAWN] = 0, 0, rows[root, DRAWN]
                depth = _push(stack, depth, child, symbol - 1, start, length)
            note(tables, table, -child)
            continue
        row, split, left_over = _pick_rule(grammar, chart, symbol, start, length, point)
        if length == 1 and left_over >= 0:
            for place, lexical in enumerate(grammar.lexical):
                weight = grammar.first_lexical + text.units[first + start] * len(grammar.lexical) + place
                if lexical == symbol and weights.rules[weight] > 0:
                    note(tables, table, weight)
                    row = NONE
        if row != NONE:
            left, right = grammar.by_parent[row, LEFT], grammar.by_parent[row, RIGHT]
            note(tables, table, grammar.by_parent[row, WEIGHT])
            if right != NONE:
                depth = _push(stack, depth, table, right, start + split, max(length - split, 0))
            if left != NONE:
                depth = _push(stack, depth, table, left, start, split)


@kernel
def _unlink(rows: np.ndarray, head: int, table: int) -> None:
    before = head
    while rows[before, NEXT] != table:
        before = rows[before, NEXT]
    rows[before, NEXT] = rows[table, NEXT]


@kernel
def _move_customer(counts: Weights, tables: Tables, table: int, change: int) -> bool:
    """Add or remove one customer. Returns whether that opened or closed the table."""
    rows = tables.rows
    cache, number = rows[table, CACHE], rows[table, NUMBER]
    rows[table, CUSTOMERS] += change
    turned = rows[table, CUSTOMERS] == (change > 0) and rows[table, LENGTH] != INHERITED
    share = change * (1 - tables.discounts[cache] * turned)
    tables.shares[table] = share if turned else tables.shares[table] + share
    counts.mass[cache] += change
    counts.fresh[cache] += change - share
    if number != UNIQUE:
        counts.cached[number, cache] += share
        head = tables.heads[number, cache]
        if turned and change > 0:
            rows[table, NEXT], tables.heads[number, cache] = head, table
        elif turned and head != table:
            _unlink(rows, head, table)
        elif turned:
            tables.heads[number, cache] = rows[table, NEXT]
        if not tables.heads[number, cache]:
            counts.cached[number, cache] = 0
    return turned


@kernel
def count(grammar: Compiled, counts: Weights, tables: Tables, root: int, change: int) -> None:
    """Add a table's derivation to the counts (`change` 1), or remove and forget it (-1)."""
    rows, items, stack = tables.rows, tables.items, tables.stack
    stack[0, 0], depth = root, 1
    while depth:
        depth -= 1
        table = stack[depth, 0]
        following = rows[table, ITEMS]
        while following:
            item, following, value = following, items[following, NEXT], items[following, VALUE]
            if value > 0:
                counts.rules[value] += change
                counts.totals[grammar.owner[value]] += change
            elif _move_customer(counts, tables, -value, change):
                stack[depth, 0], depth = -value, depth + 1
            if change < 0:
                give_back(items, item)
        if change < 0:
            rows[table, ITEMS] = 0
            if table != root:
                give_back(rows, table)


@kernel
def resample(
    grammar: Compiled, counts: Weights, text: Text, chart: Chart, tables: Tables, chosen: np.ndarray, now: int
) -> None:
    """Draw each chosen table's derivation again, given all the others, unless it was drawn in the pass `now`."""
    rows = tables.rows
    for table in chosen:
        cache = rows[table, CACHE]
        if rows[table, DRAWN] == now or (cache != NONE and not rows[table, CUSTOMERS]):
            continue
        rows[table, DRAWN] = now
        count(grammar, counts, tables, table, -1)
        if cache == NONE:
            parse(grammar, counts, text, chart, table - 1, 0.0)
            top, span = chart.inside.shape[1] - 1, 0
        else:
            top, span = grammar.bases[cache], rows[table, LENGTH]
            fill(grammar, counts, text, chart, np.int64(rows[table, FIRST]), span, grammar.limits[cache], 0.0)
        if chart.inside[0, top, span] > 0:
            draw(grammar, counts, text, chart, tables, table, top, span)
            count(grammar, counts, tables, table, 1)


@kernel
def draw_all(grammar: Compiled, counts: Weights, text: Text, chart: Chart, tables: Tables) -> None:
    """Give every utterance a first derivation before any is counted."""
    for table in range(1, len(text.starts)):
        if np.isfinite(parse(grammar, counts, text, chart, table - 1, 0.0)):
            draw(grammar, counts, text, chart, tables, table, chart.inside.shape[1] - 1, 0)
    for table in range(1, len(text.starts)):
        count(grammar, counts, tables, table, 1)
