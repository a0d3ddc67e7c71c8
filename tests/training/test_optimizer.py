import random

import pytest
import spacy
import torch
from thinc.api import Adam

from spacy_bert_crf.training.batcher import build_batcher
from spacy_bert_crf.training.optimizer import build_optimizer
from spacy_bert_crf.util.errors import UserError
from tests import tiny


def copy_parameters(nlp):
    nodes = [n for name in ("transformer", "ner_crf") for n in nlp.get_pipe(name).model.walk()]
    return {
        (shim.group, shim.id, name): parameter.detach().clone()
        for node in nodes
        for shim in node.shims
        for name, parameter in shim.module.named_parameters()
        # The toy corpus has no whitespace, so these get no gradient.
        if "whitespace" not in name
    }


def test_one_update_changes_every_group_at_its_own_rate(build_pipeline):
    """Adam's first step moves a weight by its rate."""
    nlp, rates = build_pipeline(), {"bert": 1e-4, "head": 3e-3, "crf": 2e-2}
    before = copy_parameters(nlp)
    nlp.update(tiny.make_examples(nlp), sgd=build_optimizer(10, *rates.values(), weight_decay=0))
    after = copy_parameters(nlp)
    assert {key[0] for key in after} == set(rates)
    for key, old in before.items():
        assert (after[key] - old).abs().max().item() == pytest.approx(rates[key[0]], rel=0.02), key


@pytest.mark.parametrize("name", ["head.linear.bias", "head.nested.0.bias"])
def test_every_tag_sequence_has_the_output_rate(name):
    weight = torch.zeros(1).numpy()
    build_optimizer(10, output_rate=0.5)((0, name), weight, torch.ones(1).numpy())
    assert weight[0] == pytest.approx(-0.5)


def test_host_arrays_are_updated_when_thinc_selects_another_device(monkeypatch):
    """Like Apple's MPS, the meta device receives copies of host arrays."""
    monkeypatch.setattr("thinc.util.get_torch_default_device", lambda: torch.device("meta"))
    weight = torch.zeros(1).numpy()
    build_optimizer(10, 0.5)((0, "bert.bias"), weight, torch.ones(1).numpy())
    assert weight[0] == pytest.approx(-0.5)


def test_matches_torch_adamw_with_warmup_and_decay():
    torch.manual_seed(0)
    weight = torch.nn.Parameter(torch.randn(3, 4))
    actual, optimizer = weight.detach().numpy().copy(), build_optimizer(9, 0.1, warmup=0.25)
    reference, rates = torch.optim.AdamW([weight], weight_decay=0.01), []
    for _ in range(9):
        weight.grad = torch.randn(3, 4)
        rates.append(optimizer.learn_rate)
        reference.param_groups[0]["lr"] = rates[-1]
        reference.step()
        optimizer((0, "bert.weight"), actual, weight.grad.numpy())
        optimizer.step_schedules()
    torch.testing.assert_close(torch.tensor(actual), weight.detach())
    assert rates == pytest.approx([0.05, 0.1, *(0.1 * n / 8 for n in range(8, 1, -1))])


def test_batcher_keeps_everything_within_the_budget():
    items = ["x" * (n * 37 % 90) for n in range(300)] + ["x" * 500]
    batches = list(build_batcher(tokens=200, pool=64)(items))
    assert sorted(item for batch in batches for item in batch) == sorted(items)
    assert all(len(batch) == 1 or sum(map(len, batch)) <= 200 for batch in batches)


def test_batcher_augments_differently_in_each_epoch():
    examples, batcher = tiny.make_examples(spacy.blank("zh"), 60), build_batcher(augmentation=0.5)
    original_texts = {example.text for example in examples}
    random.seed(0)
    first, second = ({eg.text for batch in batcher(examples) for eg in batch} for _ in range(2))
    assert set() != first - original_texts != second - original_texts
    with pytest.raises(UserError, match=r"augmentation must be in \[0, 1\], got 2"):
        build_batcher(augmentation=2)


def test_thincs_default_rate_is_scaled_down_for_the_transformer(build_pipeline):
    nlp = build_pipeline()
    before = copy_parameters(nlp)
    nlp.update(tiny.make_examples(nlp), sgd=Adam(1e-3, L2=0))
    for key, new in copy_parameters(nlp).items():
        rate = 1e-4 if key[0] == "bert" else 1e-3
        assert (new - before[key]).abs().max().item() == pytest.approx(rate, rel=0.05), key


def test_warms_up_in_a_loop_that_never_steps_the_schedule():
    optimizer, weight = build_optimizer(40, 0.1, weight_decay=0), torch.zeros(1).numpy()
    for _ in range(6):
        optimizer((0, "bert.bias"), weight, torch.ones(1).numpy())
    assert weight[0] == pytest.approx(-0.1 * (0.25 + 0.5 + 0.75 + 3))


def test_averages_replace_torch_weights(nlp):
    optimizer, text = Adam(0.01, use_averages=True), "张三在北京大学。"
    for _ in range(3):
        nlp.update(tiny.make_examples(nlp), sgd=optimizer)
    saved, scored = nlp.to_bytes(exclude=["vocab"]), tiny.get_scored_entities(nlp(text))
    with nlp.use_params({key: value * 0 for key, value in optimizer.averages.items()}):
        assert tiny.get_scored_entities(nlp(text)) != scored
    assert (nlp.to_bytes(exclude=["vocab"]), tiny.get_scored_entities(nlp(text))) == (saved, scored)


def test_embeddings_alone_can_be_frozen(build_pipeline):
    settings = {"components.transformer.model.layers": 0, "components.transformer.model.frozen": 1}
    (shim,) = build_pipeline(settings).get_pipe("transformer").model.shims
    assert not any(parameter.requires_grad for parameter in shim.module.parameters())
