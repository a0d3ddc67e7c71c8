"""Tagging a sequence of batches, in this process or on Ray."""

import sys
from collections.abc import Generator, Iterable
from contextlib import closing
from dataclasses import dataclass
from itertools import zip_longest

from spacy_bert_crf.io.listing import STDIN
from spacy_bert_crf.io.rows import Batch, Row, get_texts
from spacy_bert_crf.io.source import Source
from spacy_bert_crf.tagging.pool import PoolOptions, tag_on_ray
from spacy_bert_crf.tagging.saved import SavedModel
from spacy_bert_crf.tagging.tagger import EntityExtractor, tag_batch
from spacy_bert_crf.util.errors import UserError
from spacy_bert_crf.util.loading import load_pipeline


@dataclass(frozen=True)
class Engine:
    """A model, and where it runs.

    Attributes:
        model: The pipeline.
        extractor: Converts each Doc to its result.
        pool: The Ray workers, or None to run in this process.
        gpu_id: The GPU of this process, or -1.
    """

    model: SavedModel
    extractor: EntityExtractor
    pool: PoolOptions | None = None
    gpu_id: int = -1

    def get_batch_size(self, source: Source) -> int:
        """Return the model's batch size, or 1 for interactive input."""
        return 1 if source.path == STDIN and sys.stdin.isatty() else self.model.batch_size

    def tag_batches(
        self, source: Source, batches: Iterable[list[Row]], first_index: int
    ) -> Generator[Batch]:
        """Tag `batches`, which are those of `source` from `first_index` on."""
        if not self.pool:
            nlp = load_pipeline(self.model.name, gpu_id=self.gpu_id)
            self.extractor.configure_pipeline(nlp)
            for rows in batches:
                yield rows, tag_batch(nlp, get_texts(rows), self.extractor)
            return
        remote_results = tag_on_ray(self.pool, self.model, self.extractor, source, first_index)
        with closing(remote_results):
            for rows, results in zip_longest(batches, remote_results):
                if not (rows and results and len(rows) == len(results)):
                    raise UserError(f"{source.path} changed while the job was reading it")
                yield rows, results
