"""The numbers that are means of others: over data sets, over models, and the profile's dimensions."""

from collections import defaultdict
from itertools import product

from medrepro.errors import MedreproError
from schemas.profile import PROFILE, Tags
from schemas.results import AVERAGE, FLOORS, P_VALUES, REFERENCES
from stages.score.names import Name
from stages.score.terms import Term

# ClinHallu reports these as plain means over its models.
ACROSS_MODELS = {"delta_accuracy", "fix", "break"}


def with_means(terms: dict[Name, Term]) -> dict[Name, list[Term]]:
    numbers = {name: [term] for name, term in terms.items()}
    numbers |= _means({name: some for name, some in numbers.items() if name.model != REFERENCES}, "dataset")
    of_models = {name: some for name, some in numbers.items() if name.model not in (REFERENCES, FLOORS)}
    return numbers | _means({name: some for name, some in of_models.items() if name.metric in ACROSS_MODELS}, "model")


def _means(numbers: dict[Name, list[Term]], over: str) -> dict[Name, list[Term]]:
    """Group numbers into means over a protocol's data sets or models. If one lacks a number, it has no mean."""
    members = defaultdict(set)
    groups = defaultdict(list)
    for name in sorted(numbers):
        members[name.protocol].add(getattr(name, over))
        if numbers[name][0].sample.estimator not in P_VALUES:
            groups[name._replace(**{over: AVERAGE})].append(numbers[name])
    return {
        name: [term for terms in group for term in terms]
        for name, group in groups.items()
        if len(group) == len(members[name.protocol]) > 1
    }


def dimensions(terms: dict[Name, Term], profile: Tags) -> dict[Name, list[Term]]:
    numbers, ids = dict[Name, list[Term]](), defaultdict(list)
    for name in terms:
        ids[name.model].append("/".join(name))
    for model, dimension in product(ids.keys() - {REFERENCES, FLOORS}, profile):
        name = Name(PROFILE, model, AVERAGE, dimension, "score")
        numbers |= dimension_of(name, {task: terms[task] for task in name.tasks(ids[model], profile)})
    return numbers


def dimension_of(name: Name, tasks: dict[Name, Term]) -> dict[Name, list[Term]]:
    """Collect the tasks of a profile dimension that have items. If none has, the dimension is left out."""
    measured = {task: term for task, term in sorted(tasks.items()) if term.scored or term.failed}
    for task, term in measured.items():
        if term.sample.estimator not in ("rate", "ratio", "harmonic"):
            raise MedreproError(
                f"params.yaml: profile.{name.condition}: {'/'.join(task)} is no share that a profile can average. "
                "Name a number whose estimator is rate, ratio or harmonic."
            )
    return {name: list(measured.values())} if measured else {}
