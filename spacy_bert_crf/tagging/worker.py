"""The Ray actor that tags batches."""

import json
import socket
import sys
from typing import Any

from spacy_bert_crf.tagging.saved import find_model
from spacy_bert_crf.tagging.tagger import EntityExtractor, tag_batch
from spacy_bert_crf.util.errors import UserError
from spacy_bert_crf.util.loading import load_pipeline

# Ray Data retries without limit, so a batch that always kills its worker would hang the job.
MAX_RETRIES = 5

# The columns of a Ray Data block. It has one row: a whole batch as JSON, or an error.
type Block = dict[str, Any]


class Worker:
    """Loads the pipeline once, and tags as a local job does.

    It returns errors as data: Ray would wrap an exception in pages of tracebacks.

    Args:
        model_name: The pipeline's path or package name.
        fingerprint: The `SavedModel.fingerprint` that this node's copy must have.
        extractor: Converts each Doc to its result.
        attempt_counter: The actor that counts the attempts at each batch.
        thread_count: The number of torch threads.
        use_gpu: Whether to use the one GPU that Ray makes visible.
    """

    def __init__(
        self,
        *,
        model_name: str,
        fingerprint: str,
        extractor: EntityExtractor,
        attempt_counter: Any,
        thread_count: int,
        use_gpu: bool,
    ) -> None:
        self.extractor, self.attempt_counter, self.error = extractor, attempt_counter, ""
        try:
            if find_model(model_name).fingerprint != fingerprint:
                raise UserError(f"{model_name} differs from the driver's copy")
            self.nlp = load_pipeline(model_name, gpu_id=0 if use_gpu else -1)
            extractor.configure_pipeline(self.nlp)
        except UserError as error:
            self.error = f"on the worker at {socket.gethostname()}: {error}"
        if torch := sys.modules.get("torch"):
            torch.set_num_threads(thread_count)

    def __call__(self, block: Block) -> Block:
        import ray

        if self.error:
            return {"error": [self.error]}
        [location], [texts] = block["location"], block["texts"]
        if ray.get(self.attempt_counter.increment.remote(str(location))) > 1 + MAX_RETRIES:
            message = f"{location}: the batch that starts here killed {1 + MAX_RETRIES} workers"
            return {"error": [f"{message}. Give each worker more memory, or split long texts"]}
        return {"results": [json.dumps(tag_batch(self.nlp, json.loads(texts), self.extractor))]}
