import pytest
import torch

from spacy_bert_crf.training.adversary import Perturbation, build_adversary
from spacy_bert_crf.util.errors import UserError
from tests import tiny


def test_each_window_is_perturbed_along_its_gradient_by_epsilon():
    torch.manual_seed(0)
    x, gradient, groups = torch.randn(7, 5), torch.randn(7, 5), [(2, 2), (1, 3)]
    perturb, block = Perturbation(0.1), torch.nn.Identity().train()
    (perturb(block, (x, groups))[0] * gradient).sum().backward()
    offset = (perturb(block, (x, groups))[0] - x).detach()
    for rows, gradient_rows in zip(offset.split([2, 2, 3]), gradient.split([2, 2, 3])):
        torch.testing.assert_close(rows / rows.norm(), gradient_rows / gradient_rows.norm())
        torch.testing.assert_close(rows.square().mean(), 0.01 * x.detach().square().mean())


@pytest.mark.parametrize("frozen", [0, 0.5])
def test_the_second_pass_has_higher_loss_and_only_the_first_is_reported(build_pipeline, frozen):
    nlp, losses = build_pipeline({"components.transformer.model.frozen": frozen}), []
    tagger = nlp.get_pipe("ner_crf")

    def record_loss(examples, scores):
        losses.append(tagger.compute_gold_loss(examples, scores))
        return losses[-1]

    tagger.loss, batch = record_loss, tiny.make_examples(nlp)
    build_adversary()(nlp, {})
    reported_loss = nlp.update(batch, sgd=False)["ner_crf"]
    (clean_loss, _), (adversarial_loss, _) = losses
    assert adversarial_loss > clean_loss == pytest.approx(reported_loss * sum(map(len, batch)))


def test_needs_a_trainable_layer(build_pipeline):
    nlp = build_pipeline({"components.transformer.model.frozen": 1})
    build_adversary()(nlp, {})
    with pytest.raises(UserError, match="trainable layers"):
        nlp.update(tiny.make_examples(nlp))
