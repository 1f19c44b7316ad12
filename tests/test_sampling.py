"""The sampler against the distributions that it states, and against a draw worked out in plain Python."""

import math
import random
from collections import Counter
from itertools import accumulate

import pytest
import torch

from medrepro import detectors
from medrepro.calls.types import Decoding
from medrepro.engines import sampling
from medrepro.engines.drafts import Draft, Vocabulary, advance_all
from medrepro.engines.sampling import choose
from tests.detector_oracle import oracle_cases
from tests.engine_calls import GREEDY, call
from tests.test_engines import DEVICES


def counts(logits, decoding, draws):
    """How often each token is drawn by evenly spaced numbers."""
    uniforms = [(n + 0.5) / draws for n in range(draws)]
    return Counter(choice.token for choice in choose(logits.expand(draws, -1), [decoding] * draws, uniforms))


def by_hand(logits, decoding, uniform):
    order = sorted(range(len(logits)), key=lambda token: -logits[token])
    if decoding.temperature == 0:
        return order[0]
    sums = list(accumulate(math.exp((logits[token] - logits[order[0]]) / decoding.temperature) for token in order))
    nucleus = next(mass for mass in sums if mass >= decoding.top_p * sums[-1])
    return next(token for token, mass in zip(order, sums, strict=True) if mass > uniform * nucleus)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    ("temperature", "top_p", "expected"),
    [
        (1.0, 1.0, [100, 500, 300, 100]),
        (1.0, 0.7, [0, 625, 375, 0]),
        (0.5, 0.9, [0, 735, 265, 0]),
        (0.0, 0.9, [0, 1000, 0, 0]),
    ],
)
def test_sampling_has_the_nucleus_distribution(temperature, top_p, expected, device):
    found = counts(torch.tensor([0.1, 0.5, 0.3, 0.1], device=device).log(), Decoding(temperature, top_p, 1), 1000)
    assert [found[token] for token in range(4)] == expected


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("top_p", "nucleus"), [(0.8995, 900), (1.0, 1000)])
def test_a_nucleus_beyond_the_likeliest_tokens_is_whole(top_p, nucleus, device):
    assert counts(torch.zeros(1000, device=device), Decoding(1.0, top_p, 1), nucleus) == Counter(range(nucleus))


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])  # in which many logits are equal
def test_each_row_of_a_mixed_batch_is_drawn_and_measured_as_by_hand(monkeypatch, dtype, device):
    monkeypatch.setattr(sampling, "_CPU_LOGITS", 50_000)  # so that it takes several parts
    dice, rows = random.Random(0), 300
    logits = (torch.randn(rows, 1500, generator=torch.manual_seed(0)) * torch.linspace(0.1, 6, rows)[:, None]).to(dtype)
    decodings = [Decoding(dice.choice([0, 0.5, 1, 2]), dice.choice([0.3, 0.9, 1]), 1) for _ in range(rows)]
    uniforms = [dice.random() for _ in range(rows)]
    tokens, logprobs, entropies = zip(*choose(logits.to(device), decodings, uniforms), strict=True)
    assert list(tokens) == list(map(by_hand, logits.tolist(), decodings, uniforms))
    exact = torch.distributions.Categorical(logits=logits.double())
    assert logprobs == pytest.approx(exact.log_prob(torch.tensor(tokens)).tolist(), rel=1e-5)
    assert entropies == pytest.approx(exact.entropy().tolist(), rel=1e-5)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    ("logits", "logprob", "entropy"),
    [
        ([1e4, 1e4, -math.inf, -1e4], -math.log(2), math.log(2)),
        ([25.0, 0.0], -math.exp(-25), 26 * math.exp(-25)),
        ([60.0, 0.0], -math.exp(-60), 61 * math.exp(-60)),
    ],
)
def test_extreme_logits_lose_nothing_and_temperature_plays_no_part(logits, logprob, entropy, device):
    (choice,) = choose(torch.tensor([logits], device=device), [Decoding(5.0, 0.1, 9)], [0.5])
    assert choice == pytest.approx((0, logprob, entropy), rel=1e-5, abs=0)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("decoding", [GREEDY, Decoding(1.0, 0.9, 1)])
def test_logits_that_are_not_finite_give_no_token(decoding, device):
    logits = torch.tensor([[1.0, math.nan], [math.inf, 0.0], [-math.inf, -math.inf], [-math.inf, 0.0]], device=device)
    assert [choice.token for choice in choose(logits, [decoding] * 4, [0.5] * 4)] == [None, None, None, 1]
    with pytest.raises(FloatingPointError, match="no finite logits"):
        advance_all([Draft(call(decoding=decoding), 1, 99, Vocabulary(None, [], []))], logits[:1], {})


def test_a_seed_gives_the_numbers_of_pythons_own_generator():
    """Replies that users have stored were drawn so."""
    draft, dice = Draft(call(decoding=Decoding(1.0, 1.0, 9), seed=7), 1, 99, Vocabulary(None, [], [])), random.Random(7)
    for _ in range(9):
        advance_all([draft], torch.zeros(1, 100), {})
    assert draft.tokens == [int(100 * dice.random()) for _ in range(9)]


@oracle_cases("token_stats")
def test_a_draft_measures_its_tokens_as_the_oracle_does(given, expected):
    asked = call(decoding=Decoding(0.7, 0.9, 9), logprobs=True, entropies=True)
    draft = Draft(asked, 1, 99, Vocabulary(None, [], given["special_ids"]))
    for row, token in zip(given["logits"], given["token_ids"], strict=True):
        logits = torch.tensor([row], dtype=torch.float64)
        only = torch.full_like(logits, -math.inf).index_fill(1, torch.tensor(token), 0)
        draft.append(*choose(logits, [asked.request.decoding], [0.5], allowed=only))
    found = {name: getattr(detectors, name)(draft.logprobs) for name in ("avgprob", "maxprob")}
    found |= {name: getattr(detectors, name)(draft.entropies) for name in ("avgent", "maxent")}
    assert found == pytest.approx(expected, abs=1e-9)
