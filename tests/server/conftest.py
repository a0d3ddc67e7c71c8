import threading
from contextlib import ExitStack

import httpx2
import pytest
import spacy

from spacy_bert_crf.server.app import create_app
from spacy_bert_crf.server.engine import start_engine
from spacy_bert_crf.server.limits import Limits
from spacy_bert_crf.server.serve import Server, bind_socket
from tests.server.pipelines import GatedTagger, wait_until


@pytest.fixture
def tagger():
    return GatedTagger()


@pytest.fixture
def start_server(tagger):
    """Starts a server on a free loopback port, with `tagger` by default, and returns a client."""

    def start_server(nlp=None, *, api_key=None, **options):
        if nlp is None:
            nlp = spacy.blank("zh")
            nlp.add_pipe("gated_tagger").tagger = tagger
        limits = Limits(**options)
        engine = stack.enter_context(start_engine(lambda: nlp, limits))
        listener = stack.enter_context(bind_socket("127.0.0.1", 0))
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        server = Server(create_app(engine, limits, api_key), max_connections=100)
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        stack.callback(thread.join)
        stack.callback(setattr, server, "should_exit", True)
        stack.callback(tagger.gate.set)
        wait_until(lambda: server.started)
        client = httpx2.Client(base_url=url, timeout=60, trust_env=False, verify=False)
        return stack.enter_context(client)

    with ExitStack() as stack:
        yield start_server
