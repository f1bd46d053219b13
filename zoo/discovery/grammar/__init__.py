"""The adaptor grammar engine, on arrays of integers and apart from Lightning.

model = learn(utterances, "collocations", seed=0, passes=20, runs=4)
model.segment(utterances)  # Where each word ends.
model.lexicon  # Each word's count.
restore(model.tensors(), "collocations")
"""

from zoo.discovery.grammar.builtin import BUILT_IN
from zoo.discovery.grammar.learning import learn, restore
from zoo.discovery.grammar.posterior import Analysis, Posterior

__all__ = ["BUILT_IN", "Analysis", "Posterior", "learn", "restore"]
