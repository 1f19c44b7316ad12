"""Detectors that read how sampled answers spread over clusters of meaning."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence

from numpy.typing import ArrayLike

from medrepro.detectors.arithmetic import entropy, indices, prime_factors, relative_weights, softmax
from medrepro.detectors.tokens import avgprob


def semantic_entropy(cluster_ids: ArrayLike, token_logprobs: Sequence[ArrayLike]) -> float | None:
    """The entropy of `cluster_probabilities`. Both arguments have one entry per sample."""
    found = cluster_probabilities(cluster_ids, token_logprobs)
    return entropy(found.values()) if found else None


def discrete_semantic_entropy(cluster_ids: ArrayLike) -> float | None:
    """The entropy of the clusters' shares of the samples, which needs no log-probabilities."""
    sizes = Counter(indices(cluster_ids, "cluster ids")).values()
    if not sizes:
        return None
    # Splits such as 6+2+1+1 and 4+3+3 have the same entropy. As a sum over primes, it is the same float too.
    total, exponents = sum(sizes), Counter[int]()
    for size, times in [(total, total), *((size, -size) for size in sizes)]:
        for prime in prime_factors(size):
            exponents[prime] += times
    return math.fsum(exponent / total * math.log(prime) for prime, exponent in exponents.items())


def radflag(cluster_ids: ArrayLike) -> float | None:
    """The share of samples outside the primary answer's cluster. Its id comes first, then the samples'."""
    ids = indices(cluster_ids, "cluster ids")
    samples = ids[1:]
    return sum(id_ != ids[0] for id_ in samples) / len(samples) if samples else None


def vase(
    cluster_ids: ArrayLike,
    clean_logprobs: Sequence[ArrayLike],
    distorted_logprobs: Sequence[ArrayLike],
    alpha: float = 1.0,
) -> float | None:
    """The entropy of softmax(p + alpha (p - q)), for the clean and the distorted `cluster_probabilities`.

    The ids are the primary answer's, the clean samples' and the distorted samples'. Every id up to the largest is
    a cluster, even if no sample is in it. None if either kind of sample has no weight.
    """
    ids, clean = indices(cluster_ids, "cluster ids"), len(clean_logprobs)
    if len(ids) != 1 + clean + len(distorted_logprobs):
        raise ValueError(
            f"{len(ids)} cluster ids do not fit one primary answer, {clean} clean samples "
            f"and {len(distorted_logprobs)} distorted ones"
        )
    if not math.isfinite(alpha):
        raise ValueError(f"alpha must be finite, not {alpha}")
    p = cluster_probabilities(ids[1 : 1 + clean], clean_logprobs)
    q = cluster_probabilities(ids[1 + clean :], distorted_logprobs)
    if not p or not q:
        return None
    shares = [(p.get(id_, 0.0), q.get(id_, 0.0)) for id_ in range(max(ids) + 1)]
    return entropy(softmax([before + float(alpha) * (before - after) for before, after in shares]))


def cluster_probabilities(cluster_ids: ArrayLike, token_logprobs: Sequence[ArrayLike]) -> dict[int, float]:
    """Each cluster's share of the weight, where a sample weighs exp(its mean token log-probability).

    A sample with no token, or with one of probability 0, weighs nothing. Clusters of such samples are left out.
    """
    ids = indices(cluster_ids, "cluster ids")
    if len(ids) != len(token_logprobs):
        raise ValueError(f"{len(ids)} cluster ids do not fit {len(token_logprobs)} lists of log-probabilities")
    costs = zip(ids, map(avgprob, token_logprobs), strict=True)
    samples = [(id_, -cost) for id_, cost in costs if cost is not None and cost < math.inf]
    if not samples:
        return {}
    weights = relative_weights([logprob for _, logprob in samples])
    members = defaultdict(list)
    for (id_, _), weight in zip(samples, weights, strict=True):
        members[id_].append(weight)
    total = math.fsum(weights)
    return {id_: math.fsum(members[id_]) / total for id_ in sorted(members)}


def confabulation(label: int, agreeing: int, samples: int) -> str:
    """Name an answer's kind. Label 1 is hallucinated; confident means that at least 4 in 5 samples agree with it."""
    if label not in (0, 1):
        raise ValueError(f"the label must be 0 or 1, not {label!r}")
    agreeing, samples = indices([agreeing, samples], "counts of samples")
    if not samples or agreeing > samples:
        raise ValueError(f"{agreeing} of {samples} samples is not a share")
    if 5 * agreeing >= 4 * samples:
        return "confident_confabulation" if label else "confident_correct"
    return "uncertain_hallucination" if label else "uncertain_correct"
