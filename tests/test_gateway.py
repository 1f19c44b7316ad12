"""A server that answers with its error as the text, and a model that is often ill-formed for real."""

import pytest

from medrepro.errors import MedreproError
from tests.scripted import number_of, plausible

SERVED = {"engine": "openai", "id": "m", "base_url": "http://127.0.0.1:1/v1", "version": "1", "concurrency": 4}


def error(call):
    return f"Error 502: upstream is down (request {call.key})"


@pytest.fixture
def served(study):
    study.params["models"]["small"] = SERVED
    study.stagewise["generation"] = {}  # 51 attempts
    return study


def test_a_run_stops_early_and_a_mended_server_of_another_name_is_asked_again(served):
    served.script = lambda call: {"text": error(call), "model_digest": "proxy"} if is_tested(call) else plausible(call)
    with pytest.raises(MedreproError, match=r"40 replies in a row from models\.small .*upstream is down"):
        served.run()
    failed = {call.key for call in served.calls if is_tested(call) and call.request.attempt == 0}
    assert len(served.requests("baseline")) == 40  # 8 at once, and 32 more, of 510

    served.script = plausible
    served.run()
    assert failed < {call.key for call in served.calls}
    assert (served.number("baseline", "accuracy")["n_unreadable"], len(served.requests("baseline"))) == (0, 10)


def is_tested(call):
    return call.request.role not in ("reference", "judge")


def test_hard_items_use_all_their_attempts(served):
    served.script = lambda call: "No." if is_tested(call) and number_of(call.request) > 3 else plausible(call)
    served.run()
    assert served.number("baseline", "accuracy")["n_unreadable"] == 7


def test_a_model_in_process_and_stored_replies_never_stop_a_run(served, monkeypatch):
    served.script = lambda call: "No." if is_tested(call) else plausible(call)
    served.stagewise["generation"] = {"attempts": 6}
    with monkeypatch.context() as patch:  # as version 0.1.0 ran it
        patch.setattr("medrepro.pipeline.gateway._STREAK", 10**6)
        served.run()
    served.run()
    assert (served.calls, served.number("baseline", "accuracy")["n_unreadable"]) == ([], 10)
    served.params["models"]["small"] = served.params["models"]["big"] | {"id": "example/local"}
    served.run()
    assert len(served.requests("baseline")) == 60


@pytest.mark.parametrize(("script", "warns"), [(error, True), (lambda call: "Answer: B", False), (plausible, False)])
def test_one_text_to_every_request_is_warned_of_where_nothing_is_asked_twice(served, capsys, script, warns):
    served.only("traps", tasks=["fcj"])
    served.script = script
    served.run()
    assert ("run `medrepro forget small`" in capsys.readouterr().err) == warns
