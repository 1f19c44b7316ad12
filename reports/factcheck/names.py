"""What a report calls the strategies and the data."""

from reports.claims import counted, listed
from schemas.factcheck import FactcheckDesign

_STRATEGIES = {
    "zero_shot": "Zero-shot",
    "cot": "Chain of thought",
    "medprompt": "MedPrompt",
    "rag": "RAG",
    "mad": "Debate",
    "mdagents": "MDAgents",
    "budget_forcing": "Budget forcing",
}
FLOOR_TITLES = {"flag_all": "Flag everything", "last_sentence": "Blame the last sentence"}
F1S = {"vc_f1": ("veracity F1", "flag_all"), "el_strict_f1": ("strict localisation F1", "last_sentence")}  # and floors
_SOURCES = {"medfact": "MedFact", "medec-ms": "MedFact protocol on MEDEC-MS"}


def title_of(design: FactcheckDesign, dataset: str) -> str:
    return f"{dataset} ({_SOURCES.get(design.sources[dataset], 'MedFact protocol on model-written texts')})"


def strategy_title(condition: str) -> str:
    strategy, _, waits = condition.partition("-")
    return _STRATEGIES[strategy] + (f", {counted(int(waits), 'wait')}" if waits else "")


def strategy_titles(design: FactcheckDesign, model: str) -> dict[str, str]:
    return {
        name: strategy_title(name) + (" (emulated)" if waits and model in design.emulated else "")
        for name, (_, waits) in design.steps.conditions.items()
    }


def replies_were(design: FactcheckDesign) -> str:
    if design.imported:
        return f"The replies of {listed(design.imported)} were imported."
    return "Replies were held to a JSON schema." if design.structured else "Replies were free text."
