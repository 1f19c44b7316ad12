"""A chat model or an NLI model can judge a reply, and both have one interface."""

from medrepro.engines.entry import Model, Sampling
from medrepro.judges.base import Judge
from medrepro.judges.chat import ChatJudge
from medrepro.judges.nli import NliJudge
from medrepro.judges.support import SupportJudge

RULES = {"contradiction": NliJudge, "support": SupportJudge}


def make_judge(model: Model, sampling: Sampling) -> Judge:
    return RULES[model.rule]() if model.is_nli else ChatJudge(sampling, sees_images=model.sees_images)
