"""A test component that fails on marker characters. Ray's workers find it as an entry point."""

import json
import os
import signal
import sys
from pathlib import Path

from spacy.language import Language
from spacy.util import minibatch

from spacy_bert_crf.schemes.extensions import set_confidence


@Language.factory("tagging_probe")
def make_probe(nlp, name):
    return Probe()


class Probe:
    """Raises on 炸. With PROBE_DIR set, it logs its loads and exits once on each text with 亡."""

    def __init__(self):
        self.directory = Path(os.environ["PROBE_DIR"]) if "PROBE_DIR" in os.environ else None
        if self.directory:
            (self.directory / f"load-{os.getpid()}").open("a").write("x")

    def __call__(self, doc):
        return next(self.pipe([doc]))

    def pipe(self, docs, batch_size=1):
        for batch in minibatch(docs, batch_size):
            for index, doc in enumerate(batch):
                if "炸" in doc.text:
                    raise RuntimeError("boom")
                if "亡" in doc.text and self.directory:
                    self.kill_once(self.directory / f"died-{doc.text}")
                # As in reduced precision, the result depends on the batch.
                for ent in doc.ents:
                    set_confidence(ent, (index + 1) / (len(batch) + 1))
            yield from batch

    def kill_once(self, marker):
        if not marker.exists():
            marker.write_text(json.dumps(inspect_processes() if "ray" in sys.modules else {}))
            os.kill(os.getpid(), signal.SIGKILL)


def inspect_processes():
    """Return the commands and sockets of the processes that this test started."""
    import psutil

    snapshot = {"commands": [], "listening": [], "threads": sys.modules["torch"].get_num_threads()}
    for process in psutil.process_iter():
        try:
            if os.getsid(process.pid) == os.getsid(0):
                snapshot["commands"].append(" ".join(process.cmdline()))
                sockets = process.net_connections()
                snapshot["listening"] += [s.laddr.ip for s in sockets if s.status == "LISTEN"]
        except psutil.Error, OSError:
            continue
    return snapshot
