import pytest
import torch
from torch import nn

from mixnoise.methods.losses import entropy, js_bits, kl_bits

from vectors import batch_of, close, linear_method, load, tensors

VECTORS = load("pnp")


def pnp_on(name, **settings):
    given = {k: v.requires_grad_(v.is_floating_point()) for k, v in tensors(VECTORS[name]).items()}
    settings |= {k: v for k, v in VECTORS[name]["inputs"].items() if not isinstance(v, list)}
    method = linear_method("pnp", given["labels"], 4, **settings)
    method.net.head, method.type_head.forward = nn.Identity(), lambda features: given["h"]
    return (
        method,
        method.loss(batch_of(given["labels"], given["z1"], given["z2"], strong=given.get("zs"))),
        given,
    )


def test_divergences():
    given, expected = tensors(VECTORS["divergences"]), VECTORS["divergences"]["expected"]
    p, q = given["p"].log(), given["q"].log()
    close(js_bits(p, q), expected["js"])
    close(kl_bits(p, q) + kl_bits(q, p), expected["symmetric_kl"])
    close(entropy(p), expected["entropy_p"])


def test_saturated_logits():
    vector = VECTORS["saturated_logits"]
    p, q = (logits.log_softmax(1) for logits in tensors(vector).values())
    close(js_bits(p, q), vector["expected"]["js"], vector["atol"])
    close(kl_bits(p, q) + kl_bits(q, p), vector["expected"]["symmetric_kl"], vector["atol"])


def test_warmup():
    close(pnp_on("warmup")[1], VECTORS["warmup"]["expected"]["total"])


@pytest.mark.parametrize("name", ["soft_resnet_preset", "soft_cifar_preset"])
def test_soft(name):
    (method, loss, given), expected = pnp_on(name, epoch=100), VECTORS[name]["expected"]
    loss.backward()
    close(loss, expected["total"])
    close(method.type_probabilities, expected["P"])
    assert method.verdicts().types.tolist() == expected["type"]
    for logits in ("z1", "z2", "zs", "h"):
        close(given[logits].grad, expected[f"grad_{logits}"])


def test_hard():
    close(pnp_on("hard", epoch=100, hard=True)[1], VECTORS["hard"]["expected"]["total"])


def test_hard_with_every_sample_open_set():
    labels, view = torch.arange(3), torch.eye(3)
    method = linear_method("pnp", labels, 3, epoch=100, hard=True)
    method.type_head.forward = lambda features: torch.tensor([[0.0, 0, 9]] * 3)
    assert method.loss(batch_of(labels, view, -view, strong=view)).isfinite()


def test_smoothing_never_erases_two_classes():
    method = linear_method("pnp", torch.arange(2), 2)
    assert method.epsilon == 0.25
    with pytest.raises(ValueError, match=r"epsilon must be below 0\.5"):
        method.check(method.Settings(epsilon=0.5), num_classes=2, epochs=200)
