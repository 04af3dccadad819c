import pytest
import torch

from vectors import batch_of, close, linear_method, load


@pytest.mark.parametrize("case", load("ildr")["cases"], ids=lambda case: f"tau={case['tau']}")
def test_loss_gradient_and_bank_over_two_steps(case):
    settings = {name: case[name] for name in ("alpha", "beta", "tau", "delta")}
    method = linear_method("ildr", torch.zeros(5, dtype=torch.long), 3, **settings)
    for step in case["steps"]:
        logits = torch.tensor(step["logits"], requires_grad=True)
        loss = method.loss(batch_of(torch.tensor(step["labels"]), logits, indices=step["index"]))
        loss.backward()
        close(loss, step["official"]["loss"])
        close(logits.grad, step["official"]["grad_logits"])
        close(method.bank, step["official"]["bank_after"])
