from dataclasses import replace

import numpy as np
import pytest
import torch

from medrepro.detectors import probe as probing
from medrepro.detectors.network import initial_weights, log_odds
from medrepro.detectors.probe import Training, load_probe, train_probe, untrainable
from medrepro.detectors.training import make_folds
from medrepro.errors import MedreproError
from schemas.detection import ProbeTraining

SMALL = Training(width=16, heads=2, dropout=0.1, rate=1e-2, batch=64, epochs=4, folds=3)


def rows(count, seed, signal="everywhere"):
    """Four rows an image, three in ten hallucinated, and two dimensions in the thousands that say nothing."""
    rng = np.random.default_rng(seed)
    labels, states = (rng.random(count) < 0.3).astype(int), []
    for label in labels:
        row = rng.normal(size=(rng.integers(2, 9), 12))
        row[:, :2] = 5000 + 1000 * row[:, :2]
        if signal == "everywhere":
            row[:, 5] += 2 * label
        else:
            row[rng.integers(len(row)), 5] += 6 * label
        states.append(row.astype(np.float16))
    return states, labels, [f"image-{row // 4}" for row in range(count)]


def auc(labels, scores):
    gaps = np.subtract.outer(np.array(scores)[labels == 1], np.array(scores)[labels == 0])
    return (np.sign(gaps).mean() + 1) / 2


@pytest.fixture(scope="module")
def probe():
    return train_probe(*rows(60, 0), SMALL, 0)


@pytest.mark.parametrize("signal", ["everywhere", "in one token"])
def test_it_finds_a_planted_signal(signal):
    states, labels, groups = rows(300, 0, signal)
    probe = train_probe(states, labels, groups, replace(SMALL, epochs=10), 0)
    unseen, truth, _ = rows(200, 1, signal)
    assert auc(truth, probe.scores(unseen)) > 0.95
    assert auc(labels, probe.held_out) > 0.9


def test_it_stays_at_chance_on_shuffled_labels():
    states, labels, groups = rows(900, 0)
    labels = np.random.default_rng(0).permutation(labels)
    probe = train_probe(states[:300], labels[:300], groups[:300], SMALL, 0)
    assert auc(labels[300:], probe.scores(states[300:])) == pytest.approx(0.5, abs=0.08)
    assert auc(labels[:300], probe.held_out) == pytest.approx(0.5, abs=0.11)


def test_the_network_is_torchs_attention_layer_whatever_the_padding():
    generator = torch.Generator().manual_seed(0)
    shapes = initial_weights(5, 8, np.random.default_rng(0))
    weights = {name: torch.randn(tensor.shape, generator=generator) / 2 for name, tensor in shapes.items()}
    attention = torch.nn.MultiheadAttention(8, 2)
    names = {"in_proj_": "attend", "out_proj.": "mix"}
    attention.load_state_dict({a + k: weights[f"{b}.{k}"] for a, b in names.items() for k in ("weight", "bias")})
    batch, expected = [torch.randn(length, 5, generator=generator) for length in (3, 1, 7)], []
    for row in batch:
        waves = [[f(at / 10**i) for i in range(4) for f in (np.sin, np.cos)] for at in range(len(row))]
        x = row @ weights["project.weight"].T + weights["project.bias"] + torch.tensor(waves).float()
        expected.append((weights["decide.weight"] @ attention(x, x, x)[0].mean(dim=0) + weights["decide.bias"]).item())
    assert log_odds(weights, batch, 2).tolist() == pytest.approx(expected, abs=1e-4)
    assert log_odds(weights, batch, 2, 0.5, generator).tolist() != pytest.approx(expected, abs=1e-4)


def test_folds_share_a_start_and_are_averaged(monkeypatch):
    fit, starts, ends = probing._fit, [], []

    def watched(start, *rest):
        starts.append(start.weights["mix.weight"].clone())
        ends.append(fit(start, *rest))
        return ends[-1]

    monkeypatch.setattr(probing, "_fit", watched)
    probe = train_probe(*rows(40, 0), SMALL, 0)
    assert [torch.equal(start, starts[0]) for start in starts] == [True] * 3
    for name, tensor in probe.weights.items():
        torch.testing.assert_close(tensor, sum(end.weights[name] for end in ends) / 3)


def test_a_rare_class_is_drawn_as_often_as_a_common_one():
    probe = train_probe([np.ones((1, 3))] * 300, [1] * 30 + [0] * 270, range(300), SMALL, 0)
    assert abs(probe.scores([np.ones((1, 3))])[0]) < 0.4  # unweighted, it would tend to ln(1/9)


def test_a_score_is_the_rows_own_and_does_not_saturate(probe):
    states, _, _ = rows(10, 1)
    assert probe.scores(states) == [probe.scores([row])[0] for row in states]
    far = [states[0][:1] + np.eye(12)[5] * distance for distance in (10_000, 20_000)]
    assert 40 < probe.scores(far)[0] < probe.scores(far)[1]
    assert probe.scores([]) == []


def test_a_seed_gives_the_same_bytes_and_leaves_the_global_generators_alone(probe, tmp_path):
    torch.rand(1)
    before = torch.get_rng_state().tolist(), repr(np.random.get_state())
    with torch.no_grad():
        probes = {"first": probe, "again": train_probe(*rows(60, 0), SMALL, 0)}
    probes["other"] = train_probe(*rows(60, 0), SMALL, 1)
    for name, each in probes.items():
        each.save(tmp_path / name)
    loaded, states = load_probe(tmp_path / "first"), rows(5, 1)[0]
    assert (tmp_path / "first").read_bytes() == (tmp_path / "again").read_bytes() != (tmp_path / "other").read_bytes()
    assert (loaded.scores(states), loaded.training, loaded.held_out) == (probe.scores(states), SMALL, probe.held_out)
    assert (torch.get_rng_state().tolist(), repr(np.random.get_state())) == before


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_gpu_repeats_itself_and_agrees_with_the_cpu(probe, tmp_path):
    states = rows(20, 1)[0]
    first, again = (train_probe(*rows(60, 0), SMALL, 0, "cuda") for _ in range(2))
    first.save(tmp_path / "probe")
    assert first.scores(states) == again.scores(states) == load_probe(tmp_path / "probe", "cuda").scores(states)
    assert first.scores(states) == pytest.approx(probe.scores(states), abs=0.02)


def test_folds_keep_images_whole_and_sizes_even():
    groups = list("abacbadbae")
    folds = make_folds([0, 1, 1, 0, 0, 0, 1, 0, 0, 0], groups, 3)
    assert ["".join(groups[row] for row in fold.held_out) for fold in folds] == ["aaaa", "bbb", "cde"]
    assert [sorted(fold.train + fold.held_out) for fold in folds] == [list(range(10))] * 3


def test_a_fold_that_would_train_on_one_class_is_left_out():
    states, _, groups = rows(12, 0)
    probe = train_probe(states, [True] + [False] * 11, groups, SMALL, 0)
    assert [score is None for score in probe.held_out] == [True] * 4 + [False] * 8


@pytest.mark.parametrize(
    ("labels", "groups", "folds", "reason"),
    [
        ([], "", 2, "no training rows"),
        ([1, 1], "ab", 2, "is hallucinated"),
        ([0, 0], "ab", 2, "is correct"),
        ([0, 1, 0, 1], "aabb", 3, "3 training images, not 2"),
        ([0, 0, 1, 1], "aabb", 2, "no fold"),
    ],
)
def test_untrainable(labels, groups, folds, reason):
    training = replace(SMALL, folds=folds)
    assert reason in untrainable(labels, groups, training)
    with pytest.raises(ValueError, match=reason):
        train_probe([np.ones((1, 2))] * len(labels), labels, groups, training, 0)


def test_bad_input_is_refused(probe, tmp_path):
    for row in (np.ones((0, 12)), np.ones((2, 11)), np.ones(12), np.full((2, 12), np.inf)):
        with pytest.raises(ValueError, match="row 1"):
            probe.scores([np.ones((1, 12)), row])
    for setting in ({"heads": 3}, {"folds": 1}, {"dropout": 1}, {"rate": 0}, {"epochs": 0}):
        with pytest.raises(ValueError, match=next(iter(setting))):
            ProbeTraining(**setting)
    states, labels, groups = rows(40, 0)
    for message, arguments in {
        "39 rows": (states[1:], labels, groups, SMALL),
        "39 groups": (states, labels, groups[1:], SMALL),
        "0 or 1": (states, labels * 2, groups, SMALL),
        "diverged": (states, labels, groups, replace(SMALL, rate=1e20)),
    }.items():
        with pytest.raises(ValueError, match=message):
            train_probe(*arguments, 0)
    (tmp_path / "probe").write_bytes(b"half a file")
    with pytest.raises(MedreproError, match="not a saved probe"):
        load_probe(tmp_path / "probe")
