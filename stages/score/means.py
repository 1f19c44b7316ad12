"""The numbers that are means of others: over data sets, over models, and the profile's dimensions."""

from collections import defaultdict
from collections.abc import Collection
from itertools import product

from medrepro.errors import MedreproError
from schemas.profile import PROFILE, Tags
from schemas.results import AVERAGE, FLOORS, P_VALUES, REFERENCES
from schemas.review import SUFFIXES
from stages.score.names import Name
from stages.score.terms import Term

# ClinHallu reports these as plain means over its models.
ACROSS_MODELS = {"delta_accuracy", "fix", "break"}

Numbers = dict[Name, list[Term]]


def with_means(terms: Numbers) -> Numbers:
    numbers = dict(terms)
    numbers |= _means({name: some for name, some in numbers.items() if name.model != REFERENCES}, "dataset")
    of_models = {name: some for name, some in numbers.items() if name.model not in (REFERENCES, FLOORS)}
    return numbers | _means({name: some for name, some in of_models.items() if name.metric in ACROSS_MODELS}, "model")


def _means(numbers: Numbers, over: str) -> Numbers:
    """Group numbers into means over a protocol's data sets or models. If one lacks a number, it has no mean."""
    members = defaultdict(set)
    groups = defaultdict(list)
    for name in sorted(numbers):
        members[name.protocol].add(getattr(name, over))
        if numbers[name][0].sample.estimator not in P_VALUES and not name.metric.endswith(SUFFIXES):
            groups[name._replace(**{over: AVERAGE})].append(numbers[name])
    return {name: _mean_of(group) for name, group in groups.items() if len(group) == len(members[name.protocol]) > 1}


def _mean_of(numbers: Collection[list[Term]]) -> list[Term]:
    """List the terms of a mean. A number that ran once stands in every repeat, so that all have the same weight."""
    most = max(map(len, numbers))
    return [term for terms in numbers for term in terms * (most // len(terms))]


def dimensions(terms: Numbers, profile: Tags) -> Numbers:
    numbers, ids = dict[Name, list[Term]](), defaultdict(list)
    for name in terms:
        ids[name.model].append("/".join(name))
    for model, dimension in product(ids.keys() - {REFERENCES, FLOORS}, profile):
        name = Name(PROFILE, model, AVERAGE, dimension, "score")
        numbers |= dimension_of(name, {task: terms[task] for task in name.tasks(ids[model], profile)})
    return numbers


def dimension_of(name: Name, tasks: Numbers) -> Numbers:
    """Collect the tasks of a profile dimension that have items. If none has, the dimension is left out."""
    measured = {task: terms for task, terms in sorted(tasks.items()) if any(t.scored or t.failed for t in terms)}
    for task, terms in measured.items():
        if terms[0].sample.estimator not in ("rate", "ratio", "harmonic"):
            raise MedreproError(
                f"params.yaml: profile.{name.condition}: {'/'.join(task)} is no share that a profile can average. "
                "Name a number whose estimator is rate, ratio or harmonic."
            )
    return {name: _mean_of(measured.values())} if measured else {}
