"""The built-in grammars. They name no unit, so they serve any language."""

from dataclasses import replace
from functools import cache
from itertools import pairwise

from zoo.discovery.grammar.rules import Grammar, read_grammar


def _one_or_more(name: str) -> str:
    return f"1 1 {name}s --> {name}\n1 1 {name}s --> {name} {name}s\n"


def _stack(*names: str) -> str:
    """A sentence of the first category, each of which is a sequence of the next."""
    text = f"1 1 Sentence --> {names[0]}\n1 1 Sentence --> {names[0]} Sentence\n"
    for upper, lower in pairwise(names):
        text += f"{upper} --> {lower}s\n{_one_or_more(lower)}"
    return text


# A word's edges and its first nucleus are learned apart from its inside, since languages treat them differently.
# The consonants between two nuclei are one Cluster: nothing in a text says where in it the syllables meet.
_SYLLABLES = f"""
Word --> Monosyllable
Word --> Head Rest
1 1 Monosyllable --> Rhyme
1 1 Monosyllable --> Onset Rhyme
1 1 Rhyme --> FirstNucleus
1 1 Rhyme --> FirstNucleus Coda
1 1 Head --> FirstNucleus
1 1 Head --> Onset FirstNucleus
1 1 Rest --> Ending
1 1 Rest --> Cluster Ending
1 1 Rest --> Middle Rest
1 1 Middle --> Nucleus
1 1 Middle --> Cluster Nucleus
Ending --> Nucleus
Ending --> Nucleus Coda
Onset --> Consonants
Cluster --> Consonants
Coda --> Consonants
FirstNucleus --> Vowels
Nucleus --> Vowels
{_one_or_more("Consonant")}{_one_or_more("Vowel")}
"""


def _function_words(level: int, content: str) -> str:
    """Monosyllables that may open a collocation, with a cache for each level (Johnson et al. 2014)."""
    name = f"Function{level}"
    return (
        f"Colloc{level} --> Opening{level} {content}s\nOpening{level} --> {name}s\n"
        f"{_one_or_more(name)}{name} --> Monosyllable\n"
    )


_PHRASES = _stack("Colloc3", "Colloc2", "Colloc1", "Word") + _SYLLABLES
_WORDS: dict[str, tuple[str, ...]] = {"Word": ("Word",)}
_GRAMMARS = {
    "unigram": (_stack("Word", "Unit"), _WORDS),
    "morphemes": (_stack("Colloc1", "Word", "Morpheme", "Unit"), _WORDS),
    "collocations": (_stack("Colloc1", "Word", "Unit"), _WORDS),
    "syllables": (_PHRASES, _WORDS | {"Colloc1": ("Colloc1",), "Colloc2": ("Colloc2",)}),
    "function-words": (
        _PHRASES + _function_words(1, "Word") + _function_words(2, "Colloc1") + _function_words(3, "Colloc2"),
        {
            "Word": ("Word", "Function1", "Function2", "Function3"),
            "Colloc1": ("Colloc1", "Function2", "Function3"),
            "Colloc2": ("Colloc2", "Function3"),
        },
    ),
}
BUILT_IN = tuple(_GRAMMARS)


@cache
def built_in(name: str) -> Grammar:
    text, levels = _GRAMMARS[name]
    grammar = replace(read_grammar(text, name, ("Unit", "Vowel", "Consonant")), levels=levels)
    # From a batch start, these two put whole phrases in Word.
    return replace(grammar, first_pass="incremental") if name in ("morphemes", "syllables") else grammar
