"""Byte-pair tokens, which can spell any text."""

from collections.abc import Iterable

import numpy as np

from workbench._typing import Array
from workbench.engine.results.optional import require


class Vocabulary:
    """The 256 bytes, and merges of pairs that occur at least twice, up to `size` in all."""

    def __init__(self, text: str, size: int, *, across_spaces: bool = False) -> None:
        library = require("tokenizers", "networks")
        byte_level = library.pre_tokenizers.ByteLevel
        self._tokenizer = library.Tokenizer(library.models.BPE())
        self._tokenizer.pre_tokenizer = byte_level(
            add_prefix_space=False, use_regex=not across_spaces
        )
        self._tokenizer.decoder = library.decoders.ByteLevel()
        trainer = library.trainers.BpeTrainer(
            vocab_size=size,
            min_frequency=2,
            initial_alphabet=byte_level.alphabet(),
            show_progress=False,
        )
        self._tokenizer.train_from_iterator(text.splitlines(keepends=True), trainer)

    def __len__(self) -> int:
        return self._tokenizer.get_vocab_size()

    def encode(self, text: str) -> Array:
        return np.array(self._tokenizer.encode(text).ids, np.int32)

    def decode(self, tokens: Iterable[int]) -> str:
        return self._tokenizer.decode([int(token) for token in tokens])

    def labels(self, tokens: Iterable[int]) -> list[str]:
        """Each token's text, with spaces and line ends made visible."""
        return [self.decode([token]).replace(" ", "·").replace("\n", "¶") for token in tokens]
