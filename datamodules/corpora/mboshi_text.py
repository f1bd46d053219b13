"""Linguists' transcriptions of 5,130 Mboshi utterances, in a spelling close to the phonology."""

from collections.abc import Sequence
from pathlib import Path

from datamodules.base import Provenance, Split
from datamodules.corpora.locate import MissingCorpus, files_in, locate
from datamodules.text import TextDataModule

_ADVICE = (
    "Clone https://github.com/besacier/mboshi-french-parallel-corpus, and give its folder full_corpus_newsplit "
    "as the root."
)


class MboshiTextDataModule(TextDataModule):
    """Segmenters are trained and scored on both splits together, since they never see the spaces.

    Args:
        root: A folder with `train.txt` and `dev.txt`, or with the corpus's one-line `.mb.cleaned` files.
    """

    provenance = Provenance(
        "the Mboshi transcripts",
        "Godard et al. (2018), A Very Low Resource Language Speech Corpus for Computational Language Documentation "
        "Experiments.",
        "No licence is stated. The authors offer it for reproducible language documentation experiments, with credit.",
    )

    def __init__(self, root: Path | None = None) -> None:
        super().__init__(units="letter")
        self.root = root

    def sources(self, split: Split) -> Sequence[Path]:
        folders = locate("mboshi_text", self.root, _ADVICE)
        files = files_in(folders, [".txt", ".cleaned"])
        joined = [path for path in files if path.name in ("train.txt", "dev.txt")]
        if not (found := joined or [path for path in files if path.name.endswith(".mb.cleaned")]):
            raise MissingCorpus(f"{folders[0]}: has no train.txt, dev.txt or .mb.cleaned files. {_ADVICE}")
        return found
