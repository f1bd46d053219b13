"""Forward-backward and Viterbi for a loop of left-to-right units.

Arrays are laid out as (frame, state, unit), so that each inner loop runs over units and is vectorised. Every unit's
exit leads to every unit's entry, so the exits merge into one number and a frame costs time linear in the states.
A path starts in a first state and may end in any state.
"""

import numpy as np
from numba import njit

_FAST = {"reassoc", "contract", "arcp", "nsz"}
_NEGLIGIBLE = 1e-200  # Of a filtered probability. Times the smallest emission, it is still a normal float64.
_UNSEEN = 1e-20  # Of a posterior. Smaller ones would make subnormal float32 products, which are slow.
LOWEST_EMISSION = -230.0  # In nats below a frame's best state, so that no frame can rule out every path.


@njit(cache=True, fastmath=_FAST, error_model="numpy", inline="always")
def _advance(now: np.ndarray, enter: np.ndarray, stay: np.ndarray, leave: np.ndarray, ahead: np.ndarray) -> None:
    """Fill `ahead` with the states' weights one transition after `now`."""
    states, units = now.shape
    exits = 0.0
    for unit in range(units):
        exits += now[states - 1, unit] * leave[states - 1, unit]
    for unit in range(units):
        ahead[0, unit] = now[0, unit] * stay[0, unit] + exits * enter[unit]
    for state in range(1, states):
        for unit in range(units):
            ahead[state, unit] = now[state, unit] * stay[state, unit] + now[state - 1, unit] * leave[state - 1, unit]


@njit(cache=True, fastmath=_FAST, error_model="numpy", nogil=True)
def forward(table: np.ndarray, enter: np.ndarray, stay: np.ndarray, leave: np.ndarray) -> float:
    """Turn `table` from emission weights into filtered probabilities. Returns the log of all paths' weight."""
    frames, states, units = table.shape
    ahead = np.zeros((states, units))
    ahead[0] = enter
    flat, flat_ahead = table.reshape(frames, -1), ahead.reshape(-1)
    log_weight = 0.0
    for frame in range(frames):
        row, total = flat[frame], 0.0
        for place in range(len(row)):
            row[place] *= flat_ahead[place]
            total += row[place]
        log_weight += np.log(total)
        for place in range(len(row)):
            value = row[place] / total
            row[place] = value if value > _NEGLIGIBLE else 0.0
        _advance(table[frame], enter, stay, leave, ahead)
    return log_weight


@njit(cache=True, fastmath=_FAST, error_model="numpy", nogil=True)
def backward(
    filtered: np.ndarray, posteriors: np.ndarray, enter: np.ndarray, stay: np.ndarray, leave: np.ndarray
) -> np.ndarray:
    """Fill `posteriors`, and return each state's expected entries, stays and exits.

    It smooths the filtered probabilities, so that it needs no emissions and cannot overflow.
    """
    frames, states, units = filtered.shape
    counts = np.zeros((3, states, units))
    entries, stays, exits = counts[0], counts[1], counts[2]
    smoothed, ratio = filtered[-1].copy(), np.empty((states + 1, units))
    flat, flat_ratio, flat_posteriors = smoothed.reshape(-1), ratio.reshape(-1), posteriors.reshape(frames, -1)
    for frame in range(frames - 1, -1, -1):
        row = flat_posteriors[frame]
        for place in range(len(row)):
            row[place] = flat[place] if flat[place] > _UNSEEN else 0.0
        if frame == 0:
            break
        before = filtered[frame - 1]
        _advance(before, enter, stay, leave, ratio)
        for place in range(len(row)):
            flat_ratio[place] = flat[place] / (flat_ratio[place] + 1e-300)
        onward, exited = 0.0, 0.0
        for unit in range(units):
            onward += enter[unit] * ratio[0, unit]
            exited += before[states - 1, unit] * leave[states - 1, unit]
        for unit in range(units):
            ratio[states, unit] = onward
            entries[0, unit] += exited * enter[unit] * ratio[0, unit]
        for state in range(states):
            for unit in range(units):
                stayed = before[state, unit] * stay[state, unit] * ratio[state, unit]
                left = before[state, unit] * leave[state, unit] * ratio[state + 1, unit]
                stays[state, unit] += stayed
                exits[state, unit] += left
                smoothed[state, unit] = stayed + left
    entries[0] += smoothed[0]
    entries[1:] = exits[:-1]
    return counts


@njit(cache=True, nogil=True)
def viterbi(scores: np.ndarray, enter: np.ndarray, stay: np.ndarray, leave: np.ndarray) -> np.ndarray:
    """The best path, as rows of (unit, first frame, last frame). All four arguments are logarithms."""
    frames, states, units = scores.shape
    moved, exited = np.zeros((frames, states, units), np.bool_), np.zeros(frames, np.int64)
    best = np.full((states, units), -np.inf)
    best[0] = enter + scores[0, 0]
    for frame in range(1, frames):
        exits = best[-1] + leave[-1]
        exited[frame] = exits.argmax()
        for state in range(states - 1, -1, -1):
            for unit in range(units):
                stayed = best[state, unit] + stay[state, unit]
                arrived = (
                    best[state - 1, unit] + leave[state - 1, unit] if state else exits[exited[frame]] + enter[unit]
                )
                moved[frame, state, unit] = arrived > stayed
                best[state, unit] = max(stayed, arrived) + scores[frame, state, unit]
    at, label = divmod(best.argmax(), units)
    segments, count, last = np.empty((frames, 3), np.int64), 0, frames - 1
    for frame in range(frames - 1, -1, -1):
        if frame == 0 or (at == 0 and moved[frame, at, label]):
            segments[count] = label, frame, last
            count, last, at, label = count + 1, frame - 1, states - 1, exited[frame]
        elif moved[frame, at, label]:
            at -= 1
    return segments[:count][::-1].copy()
