import pytest
import spacy
from hypothesis import settings

from tests import tiny

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def tiny_bert(tmp_path_factory):
    return tiny.save_encoder(tmp_path_factory.mktemp("bert"))


@pytest.fixture(scope="session")
def toy_overrides(tmp_path_factory, tiny_bert):
    """The overrides that train a config on the toy corpus."""
    directory = tmp_path_factory.mktemp("toy")
    train = tiny.write_jsonl(directory / "train.jsonl", tiny.generate_sentences(200, 0))
    dev = tiny.write_jsonl(directory / "dev.jsonl", tiny.generate_sentences(40, 1))
    paths = {"paths.train": str(train), "paths.dev": str(dev), "vars.transformer": tiny_bert}
    return paths | tiny.FAST_OVERRIDES


@pytest.fixture(scope="session")
def trained_path(tmp_path_factory, toy_overrides):
    from spacy_bert_crf.training.train import train_pipeline

    output = tmp_path_factory.mktemp("trained")
    return train_pipeline(tiny.CONFIGS / "bert_bilstm_crf.cfg", output, overrides=toy_overrides)


@pytest.fixture
def nlp(trained_path):
    return spacy.load(trained_path)


@pytest.fixture
def build_pipeline(toy_overrides):
    """Builds an initialized, untrained pipeline from the default config, changed by `edit`."""
    from spacy.training.initialize import init_nlp

    def build_pipeline(overrides=(), edit=lambda config: None):
        path = tiny.CONFIGS / "bert_bilstm_crf.cfg"
        config = spacy.util.load_config(path, overrides=toy_overrides | dict(overrides))
        edit(config)
        return init_nlp(config)

    return build_pipeline


@pytest.fixture(params=["native", "portable"])
def kernel_kind(request, monkeypatch):
    """Runs a test on this CPU's matrix kernels, and on torch's public operators."""
    from spacy_bert_crf.layers import kernels

    if request.param == "portable":
        monkeypatch.setattr(kernels, "has_int8", lambda: False)
        monkeypatch.setattr(kernels, "has_packed_float", lambda dtype: False)
    elif not kernels.has_int8():
        pytest.skip("this CPU has no int8 products")
