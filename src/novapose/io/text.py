"""Text files of numbers and settings: matrices, tables, JSON, YAML and TOML."""

import csv
import io
import json
import re
import tomllib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import numpy as np

from novapose.core.arrays import Array
from novapose.core.errors import InputError
from novapose.io.files import read_text

T = TypeVar("T")

SMALL = 1 << 20  # bytes; the limit for a matrix or a settings file
_MAX_YAML = 64 << 20
_CHOICES = ("question", "fit", "backend", "schedule", "segmenter", "align", "noise", "units", "mesh_units")
_FORMULA = ("=", "+", "-", "@", "\t", "\r")


def number(word: str) -> float:
    """A number as a program or a spreadsheet writes it, with a decimal point or a decimal comma."""
    return float(word.replace(",", ".").replace("−", "-"))


def whole(word: str) -> int:
    """A whole number, which a spreadsheet may have given decimals."""
    if not number(word).is_integer():
        raise ValueError(word)
    return int(number(word))


def setting(key: str, value: Any) -> tuple[str, Any]:
    """An entry of a settings file, with its key and any choice among words in one spelling."""
    key = key.lower().replace("-", "_")
    return key, value.lower() if key in _CHOICES and isinstance(value, str) else value


def read_matrix(path: Path, size: int) -> Array:
    """A square matrix between any of the usual separators and brackets. Comments and title lines are passed over."""
    lines = [line.partition("#")[0].rpartition("=")[2] for line in read_text(path, SMALL).splitlines()]
    text = " ".join(line for line in lines if not re.search(r"[^\W\deE_]", line))
    for separators in (r"""[\s,;|\[\]()"']+""", r"""[\s;|\[\]()"']+""", r"""","|\s+"""):  # last two: decimal commas
        words = [word.strip('"') for word in re.split(separators, text) if word.strip(',"')]
        if len(words) == size * size:
            try:
                return np.array([number(word) for word in words]).reshape(size, size)
            except ValueError:
                break
    found = len(re.findall(r"\d[\d.]*(?:[eE][-+]?\d+)?", text))
    raise InputError(f"{path}: expected a {size}×{size} matrix, {size} numbers a line; found {found} numbers")


def matrix_text(matrix: Array) -> str:
    return "".join(" ".join(f"{value:.12e}" for value in row) + "\n" for row in matrix.tolist())


def read_table(path: Path, columns: Sequence[str]) -> Iterator[tuple[int, list[str]]]:
    """The line number and these columns of each row. A file with no header has just them, in this order."""
    lines = read_text(path).splitlines(keepends=True)
    if not any(line.strip() for line in lines):
        raise InputError(f"{path}: the file is empty; expected the columns {', '.join(columns)}")

    def plain(name: str) -> str:
        return re.sub(r"[\s_-]", "", name.lower())

    def cells(start: int, delimiter: str) -> Any:
        return csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True)

    wanted = [plain(name) for name in columns]
    # With no header, the first line that has a cell for each column starts the table.
    rows = (
        (index, mark)
        for index, line in enumerate(lines[:50])
        for mark in ";\t|,"
        if line.count(mark) >= len(columns) - 1
    )
    start, delimiter = next(rows, (0, ","))
    places = list(range(len(columns)))
    try:
        for index, line in enumerate(lines[:50]):
            mark = max(",;\t|", key=line.count)
            names = [plain(name) for name in next(csv.reader([line], delimiter=mark, skipinitialspace=True), [])]
            if sum(name in names for name in wanted) > len(wanted) / 2:
                if unclear := [name for name in columns if names.count(plain(name)) != 1]:
                    raise InputError(f"{path}, line {index + 1}: the header must have one column named {unclear[0]}")
                start = index + 1
                places = [names.index(name) for name in wanted]
                delimiter = mark
                break
        reader = cells(start, delimiter)
        for row in reader:
            if any(cell.strip() for cell in row) and not row[0].startswith("#"):
                if len(row) <= max(places):
                    raise InputError(f"{path}, line {start + reader.line_num}: expected {', '.join(columns)}")
                if [plain(row[place]) for place in places] != wanted:  # joined files repeat their header
                    yield start + reader.line_num, [row[place].strip() for place in places]
    except csv.Error as error:
        raise InputError(f"{path}: not a table that can be read ({error})") from error


def csv_line(cells: Iterable[object]) -> str:
    """One row. Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    line = io.StringIO()
    csv.writer(line).writerow(
        f"'{cell}" if isinstance(cell, str) and cell.lstrip(" ").startswith(_FORMULA) else _rounded(cell)
        for cell in cells
    )
    return line.getvalue().removesuffix("\r\n") + "\n"


def _rounded(cell: object, digits: int = 6) -> object:
    return ("" if np.isnan(cell) else f"{cell:.{digits}g}") if isinstance(cell, float) else cell


def cell_text(value: object) -> str:
    """A value as a table for people shows it."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{name}: {cell_text(entry)}" for name, entry in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(cell_text, value))}]"
    return "-" if value is None else str(_rounded(value, 5))


def table_text(rows: Sequence[dict[str, Any]]) -> str:
    names = list(dict.fromkeys(name for row in rows for name in row))
    return csv_line(names) + "".join(csv_line(row.get(name) for name in names) for row in rows)


def read_data(path: Path, kind: type[T]) -> T:
    """A JSON, YAML or TOML file, checked against a type."""
    suffix = path.suffix.lower()
    try:
        if suffix in (".yml", ".yaml"):
            plain = _parse_yaml(read_text(path, _MAX_YAML))
        else:
            plain = tomllib.loads(read_text(path, SMALL)) if suffix == ".toml" else json.loads(read_text(path))
        return msgspec.convert(plain, kind, strict=False, str_keys=True)
    except InputError:
        raise
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise InputError(f"{path}: {' '.join(str(error).split())}") from error


def _parse_yaml(text: str) -> Any:
    """Every scalar stays text, so that the frame 0010 is not read as octal and no tag builds an object."""
    import yaml

    try:
        return yaml.load(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader))
    except yaml.YAMLError as error:
        raise ValueError(f"not valid YAML: {error}") from error


def yaml_text(data: object) -> str:
    import yaml

    return yaml.dump(data, Dumper=getattr(yaml, "CSafeDumper", yaml.SafeDumper), default_flow_style=None, width=999)
