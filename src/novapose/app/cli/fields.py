"""Command options from the fields of a settings record, so that each setting is declared once."""

import inspect
from collections.abc import Callable
from enum import StrEnum
from typing import Annotated, Any

import msgspec
from msgspec import inspect as types
from typer import Option

_PLAIN: dict[Any, type] = {types.BoolType: bool, types.IntType: int, types.FloatType: float, types.StrType: str}


def taking(record: type[msgspec.Struct]) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command an option for each field that has a description. They arrive in `**options`, None if not given."""
    fields = {field.name: field for field in types.type_info(record).fields}  # type: ignore[attr-defined]
    own_first = [fields[name] for base in record.__mro__ for name in inspect.get_annotations(base) if name in fields]
    options = {field.name: _option(field) for field in own_first if isinstance(field.type, types.Metadata)}

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        signature = inspect.signature(command)
        own = [entry for entry in signature.parameters.values() if entry.kind != entry.VAR_KEYWORD]
        added = [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
            for name, annotation in options.items()
        ]
        command.__signature__ = signature.replace(parameters=[*own, *added])  # type: ignore[attr-defined]
        command.__annotations__ |= options
        return command

    return decorate


def _option(field: Any) -> Any:
    """`extra` may name the flag that turns a switch `off`, or a `max` that only the command keeps to."""
    extra = field.type.extra or {}
    info = field.type.type
    info = info.types[0] if isinstance(info, types.UnionType) else info  # the other member is None
    name = field.name.replace("_", "-")
    flags = f"--{name}"
    description = field.type.extra_json_schema["description"]
    if isinstance(info, types.BoolType) and field.default is None:
        flags += "/" + extra.get("off", f"--no-{name}")
    if field.default is not None and field.default is not False:
        description += f" By default {field.default}."
    kind: Any = _PLAIN.get(type(info)) or StrEnum(field.name, {value: value for value in info.values})
    is_whole = isinstance(info, types.IntType)
    least, most = (info.ge, extra.get("max", info.le)) if is_whole else (None, None)
    return Annotated[kind | None, Option(flags, help=description, case_sensitive=False, min=least, max=most)]
