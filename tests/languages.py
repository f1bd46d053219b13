"""Generated text whose words are known."""

from itertools import pairwise

import numpy as np


def toy_language(lines, seed=0, consonants="ptkbdgmnslr", vowels="aeiou", closed=0.3):
    """Sentences of 40 words with Zipfian frequencies. `closed` is the share of words that end in a consonant."""
    random = np.random.default_rng(seed)

    def word():
        syllables = (
            random.choice(list(consonants)) + random.choice(list(vowels)) for _ in range(random.integers(1, 4))
        )
        return "".join(syllables) + random.choice(list(consonants)) * int(random.random() < closed)

    words, chances = [word() for _ in range(40)], 1 / np.arange(3, 43)
    return [" ".join(random.choice(words, random.integers(1, 6), p=chances / chances.sum())) for _ in range(lines)]


def numbered(lines):
    """The utterances as integers, where their words end, and the units' names."""
    units = sorted(set("".join(lines)) - {" "})
    utterances = [np.array([units.index(unit) for unit in line.replace(" ", "")]) for line in lines]
    return utterances, [np.cumsum([len(word) for word in line.split()]) for line in lines], units


def token_f(found, gold):
    ours, theirs = (
        {(line, *span) for line, ends in enumerate(each) for span in pairwise([0, *ends])} for each in (found, gold)
    )
    return 200 * len(ours & theirs) / (len(ours) + len(theirs))
