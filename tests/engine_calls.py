"""Calling an engine directly."""

from collections import deque

from medrepro.calls.types import Call, Decoding, Message, Request

GREEDY = Decoding(0.0, 1.0, 12)


def call(*parts, start=None, decoding=GREEDY, seed=0, **wants):
    messages = (Message("user", parts), *([Message("assistant", (start,))] if start else []))
    return Call(f"{parts} {start} {decoding} {seed} {wants}", seed, Request(messages, decoding, "baseline", **wants))


def results(engine, calls):
    by_key = {result.key: result for result in engine.generate(deque(calls))}
    return [by_key[call.key] for call in calls]
