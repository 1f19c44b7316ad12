"""The values of a case that can be contradicted, each with a false one that a patient could have."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass

from schemas.text_items.cases import AGE, Fact

_NUMBER = r"\d{1,3}(?:,\d{3})+|\d+(?:\.\d+)?"
_LINK = r"(?: (?:level|count|concentration))?(?::| is| was| of)? "
_PER_MINUTE = r" ?(?:bpm|(?:beats|breaths)?(?:/| per )min(?:ute)?)"
_PER_VOLUME = r" ?(?:cells)?/(?:mm\^?3|mm³|[μµu]L)"
_IONS = r" ?(?:mEq|mmol)/L"
# Not the patient's, not of the blood, or one of several readings.
_OF_SOMETHING_ELSE = re.compile(
    r"urin|csf|spinal|lumbar|fluid|centesis|aspirat(?:e|ion)|stool|sweat|fetal|mother|maternal"
    r"|initial|later|\bafter\b|\bago\b|previous|baseline|improv",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Value:
    kind: str
    name: str
    _: KW_ONLY
    sources: tuple[Fact, ...]  # the facts that state it
    true: str
    false: str

    def restated(self, *, falsely: bool) -> Fact:
        """Make the fact that repeats this value. It says "the same measurement", since a new one could differ."""
        subject = "Registration gives the" if self.kind == "age" else "The chart gives the same measurement of the"
        return Fact("", "", f"{subject} {self.name} as {self.false if falsely else self.true}.")


@dataclass(frozen=True)
class _Quantity:
    """A value from `lowest` to below `pivot` is multiplied by `factor`, and one from there to `highest` divided."""

    kind: str
    name: str
    called: str
    unit: str
    lowest: float
    pivot: float
    highest: float
    factor: float


_QUANTITIES = [  # kind, name, patterns of its names and unit, lowest, pivot, highest, factor
    _Quantity("vital", "heart rate", "heart rate|pulse(?: rate)?", _PER_MINUTE, 30, 100, 220, 1.6),
    _Quantity("vital", "respiratory rate", "respiratory rate|respirations(?: are)?", _PER_MINUTE, 6, 22, 70, 1.9),
    _Quantity("vital", "blood pressure", "blood pressure", " ?mm ?Hg", 60, 135, 250, 1.4),
    _Quantity("vital", "temperature", "temperature", " ?(?:°C|℃)", 35, 38, 42, 1.06),
    _Quantity("vital", "temperature", "temperature", " ?(?:°F|℉)", 95, 100.4, 108, 1.04),
    _Quantity("test", "hemoglobin", "ha?emoglobin", " ?gm?/dL", 4, 10.5, 22, 1.55),
    _Quantity("test", "hematocrit", "ha?ematocrit", " ?%", 12, 32, 66, 1.55),
    _Quantity("test", "leukocyte count", "leukocytes?|wbc|white blood cells?", _PER_VOLUME, 500, 11e3, 2e5, 2.5),
    _Quantity("test", "platelet count", "platelets?", _PER_VOLUME, 5e3, 15e4, 15e5, 3),
    _Quantity("test", "creatinine", "creatinine", " ?mg/dL", 0.3, 1.5, 15, 3),
    _Quantity("test", "urea nitrogen", "urea nitrogen|bun", " ?mg/dL", 4, 25, 150, 3),
    _Quantity("test", "glucose", "glucose", " ?mg/dL", 25, 140, 900, 2.5),
    _Quantity("test", "sodium", r"sodium|na\+?", _IONS, 110, 136, 165, 1.11),
    _Quantity("test", "potassium", r"potassium|k\+?", _IONS, 2, 4.5, 8, 1.5),
    _Quantity("test", "ALT", "alt", " ?I?U/L", 5, 100, 5e3, 5),
]


def age_of(facts: Sequence[Fact], age: int, unit: str) -> Value:
    stating = (fact for fact in facts if (age, unit) in [(int(n), of) for n, of in AGE.findall(fact.text)])
    true = f"1 {unit}" if age == 1 else f"{age} {unit}s"
    false = 30 if unit != "year" else age + 30 if age < 50 else age - 30
    return Value("age", "age", sources=tuple(stating), true=true, false=f"{false} years")


def measurements(facts: Sequence[Fact]) -> Iterator[Value]:
    """Yield the quantities that the case measures exactly once, so that a false value contradicts one fact."""
    for quantity in _QUANTITIES:
        name = rf"(?i)\b(?:{quantity.called})(?!\w)"
        mentions = [fact for fact in facts for _ in re.finditer(rf"{name}[^\d.;]{{0,30}}\d", fact.text)]
        if len(mentions) != 1 or _OF_SOMETHING_ELSE.search(mentions[0].text):
            continue
        found = re.search(rf"{name}{_LINK}({_NUMBER})(?:/(\d+))?({quantity.unit})(?!\w)", mentions[0].text)
        if found and quantity.lowest <= (value := float(found[1].replace(",", ""))) <= quantity.highest:
            factor = quantity.factor if value < quantity.pivot else 1 / quantity.factor
            numbers = [number for number in found.group(1, 2) if number]
            true, false = "/".join(numbers) + found[3], "/".join(_times(n, factor) for n in numbers) + found[3]
            yield Value(quantity.kind, quantity.name, sources=tuple(mentions), true=true, false=false)


def _times(number: str, factor: float) -> str:
    """Multiply a number and write it in the style of the original, so that its look gives nothing away."""
    value = float(number.replace(",", "")) * factor
    if value >= 1000:
        value = round(value, -3 if value >= 1e4 and number.endswith("000") else -2)
    return f"{value:{',' if ',' in number else ''}.{len(number.partition('.')[2])}f}"
