"""Counts what a priced model's calls cost, and stops them before the study's budget is passed."""

from collections import deque
from contextlib import closing

from medrepro.calls.store import Store
from medrepro.calls.types import Call, Engine, Failure, Reply, Results
from medrepro.engines.entry import Model, Price, amount
from medrepro.engines.served_errors import FILTERED
from medrepro.engines.served_request import settings_sent, token_limit
from medrepro.errors import MedreproError

_IMAGE_TOKENS, _MESSAGE_TOKENS, _UNSTATED_LIMIT = 4000, 16, 32_768  # the most that we expect of each


class Meter:
    """Knows the most that a call can cost, and writes what it did cost into the store."""

    def __init__(self, model: Model, price: Price, store: Store) -> None:
        self._model, self._price, self._store = model, price, store
        self._longest_prompt = 0

    def most(self, call: Call) -> float:
        """Take a token for each byte of the text, and a reply that reaches its limit."""
        messages = call.request.messages
        sizes = (len(part.encode()) if isinstance(part, str) else _IMAGE_TOKENS for m in messages for part in m.parts)
        prompt = max(sum(sizes) + _MESSAGE_TOKENS * len(messages), self._longest_prompt)
        return self._price.of(prompt, token_limit(settings_sent(call.request, self._model)) or _UNSTATED_LIMIT)

    def charge(self, call: Call, result: Reply | Failure) -> None:
        """A reply with no counts, and one that was written but is of no use, count as the most."""
        if isinstance(result, Reply) and result.prompt_tokens is not None and result.reply_tokens is not None:
            self._longest_prompt = max(self._longest_prompt, result.prompt_tokens)
            self._store.spend(self._model.name, self._price.of(result.prompt_tokens, result.reply_tokens))
        elif result.finish_reason not in (None, FILTERED):
            self._store.spend(self._model.name, self.most(call))


class Budgeted(Engine):
    """Lets a call start only if the budget covers the most that it, and all those in flight, can cost."""

    def __init__(self, engine: Engine, meter: Meter, store: Store, budget: float | None) -> None:
        self._engine, self._meter, self._store, self._budget = engine, meter, store, budget
        self.calls_at_once = getattr(engine, "calls_at_once", 0)  # for the driver

    def generate(self, queue: deque[Call]) -> Results:
        admitted, reserved = deque[Call](), dict[str, tuple[Call, float]]()

        def admit() -> None:
            left = self._left() - sum(most for _, most in reserved.values())
            while queue and (most := self._meter.most(queue[0])) <= left:
                reserved[queue[0].key], left = (queue[0], most), left - most
                admitted.append(queue.popleft())

        admit()
        with closing(self._engine.generate(admitted)) as results:
            for result in results:
                self._meter.charge(reserved.pop(result.key)[0], result)
                yield result
                admit()
        if queue:
            raise MedreproError(
                f"The study has spent {amount(sum(self._store.spent().values()))} of its budget of {self._budget:g}, "
                f"and the next call could cost {amount(self._meter.most(queue[0]))}. Finished replies are stored: "
                "raise `budget` in params.yaml, and run again to carry on."
            )

    def _left(self) -> float:
        return float("inf") if self._budget is None else self._budget - sum(self._store.spent().values())

    def close(self) -> None:
        self._engine.close()
