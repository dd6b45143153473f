"""Checks requests against the types in the vendors' own SDKs.

Each line of the input is a JSON object with a `type`, named as in TYPES, and a `body`. For each,
one line is printed: "ok", or what is wrong.
"""

import collections.abc
import functools
import importlib
import json
import sys
import types
import typing
from typing import Any

import typing_extensions

STREAMING = "CreateParamsStreaming"
TYPES = {
    "openai": f"openai.types.chat.completion_create_params.Completion{STREAMING}",
    "responses": f"openai.types.responses.response_create_params.Response{STREAMING}",
    "anthropic": f"anthropic.types.message_create_params.Message{STREAMING}",
    "anthropic-beta": f"anthropic.types.beta.message_create_params.Message{STREAMING}",
    "mistral": "mistralai.client.models.ChatCompletionStreamRequestTypedDict",
    "openrouter": "openrouter.components.ChatRequestTypedDict",
}


@functools.cache
def fields_of(kind: type) -> dict[str, Any]:
    return typing_extensions.get_type_hints(kind, include_extras=True)


def object_fault(value: dict[str, Any], kind: Any, place: str) -> str | None:
    fields = fields_of(kind)
    for name, field in fields.items():
        mark = typing.get_origin(field)
        by_default = name in kind.__required_keys__ and mark is not typing.NotRequired
        if (mark is typing.Required or by_default) and name not in value:
            return f"{place}.{name} is missing"
    for name, item in value.items():
        if name not in fields:
            return f"{place}.{name} is unknown"
        if found := fault(item, fields[name], f"{place}.{name}"):
            return found
    return None


def fault(value: Any, kind: Any, place: str) -> str | None:
    """What is wrong with `value` as a `kind`. A field that the type lacks is wrong too."""
    if isinstance(typing.get_origin(kind), typing_extensions.TypeAliasType | typing.TypeAliasType):
        # The only generic alias in these SDKs is `Nullable[T]`.
        kind = typing.Optional[typing.get_args(kind)[0]]
    kind = getattr(kind, "__value__", kind)
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    wrong = f"{place} does not fit {kind}"[:200]
    if origin in (typing.Required, typing.NotRequired, typing.Annotated):
        return fault(value, arguments[0], place)
    if origin in (typing.Union, types.UnionType):
        faults = [fault(value, option, place) for option in arguments]
        # The fault that lies deepest is that of the option that was meant.
        return max(faults, key=lambda text: len(text.split()[0])) if all(faults) else None
    if origin is typing.Literal:
        return None if value in arguments else wrong
    if typing_extensions.is_typeddict(kind):
        return object_fault(value, kind, place) if isinstance(value, dict) else wrong
    if origin is dict:
        return None if isinstance(value, dict) else wrong
    if origin in (list, collections.abc.Iterable, collections.abc.Sequence):
        if not isinstance(value, list):
            return wrong
        faults = (fault(item, arguments[0], f"{place}[{at}]") for at, item in enumerate(value))
        return next(filter(None, faults), None)
    fits = kind in (Any, object, type(value)) or (kind is float and type(value) is int)
    return None if fits else wrong


for line in sys.stdin:
    request = json.loads(line)
    module, _, name = TYPES[request["type"]].rpartition(".")
    print(fault(request["body"], getattr(importlib.import_module(module), name), "body") or "ok")
