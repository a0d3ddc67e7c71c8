"""The mapping from lattice rows to the characters and tokens of a batch of Docs."""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np
from spacy.attrs import IDX, LENGTH
from spacy.tokens import Doc

from spacy_bert_crf.schemes.blanks import get_visible_mask


class RowAlignment:
    """A row is a non-blank token of a view. The rows of all Docs are concatenated.

    Args:
        docs: At least one Doc.
        views: For each Doc, the Doc that the model reads: itself, or its text by character.

    Attributes:
        is_visible: (view tokens,), true for the tokens that have a row.
        offsets: Each Doc's first row, and then the row count.
        lengths: (docs,), each Doc's row count.
        starts, ends: (rows,), character offsets in the row's Doc.
        token_indices: (rows,), the index in its Doc of the token that contains the row.
        continues_token: (rows,), true if the previous row is in the same token.
    """

    def __init__(self, docs: Sequence[Doc], views: Sequence[Doc]) -> None:
        self.is_visible = get_visible_mask(*views)
        (visible,) = self.is_visible.nonzero()
        view_offsets = np.array([*accumulate(map(len, views), initial=0)])
        offsets = visible.searchsorted(view_offsets)
        self.offsets: list[int] = offsets.tolist()
        self.lengths = offsets[1:] - offsets[:-1]
        columns = np.concatenate([view.to_array([IDX, LENGTH]).reshape(-1, 2) for view in views])
        self.starts, widths = columns[visible].astype(np.intp).T.copy()
        self.ends = self.starts + widths
        self.token_indices = visible - view_offsets[:-1].repeat(self.lengths)
        self.continues_token = np.zeros(len(visible), dtype=bool)
        for index, (doc, view) in enumerate(zip(docs, views)):
            if view is not doc:
                rows = self.get_rows(index)
                token_starts = doc.to_array(IDX).astype(np.intp)
                tokens = token_starts.searchsorted(self.starts[rows], "right") - 1
                self.token_indices[rows] = tokens
                self.continues_token[rows][1:] = tokens[1:] == tokens[:-1]

    def __len__(self) -> int:
        return self.offsets[-1]

    def get_rows(self, doc_index: int) -> slice:
        """Return the rows of one Doc."""
        return slice(self.offsets[doc_index], self.offsets[doc_index + 1])
