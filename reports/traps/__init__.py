"""The traps in a report."""

from reports.part import Part
from reports.traps.examples import examples
from reports.traps.tables import sections
from reports.traps.words import caveats, findings, methods

PART = Part("Traps", lambda _: "percent", findings, caveats, sections, methods, lambda _: {}, examples)
