"""Reading a run folder's tables, which a user may have opened and saved since."""

import io
from collections import Counter
from collections.abc import Collection, Mapping
from functools import partial
from itertools import product

import numpy as np
import pandas as pd

from predprey_env.base.errors import InputError
from predprey_env.report.export import as_written
from predprey_env.store.run_folder import RunFolder


def damage(folder: RunFolder, name: str, problem: object) -> InputError:
    return InputError(
        f"{name} in {folder.location} is damaged: {problem}. Put the original back, or move this "
        f"one away and run `predprey {folder.record['command']}` again"
    )


def _parse(data: bytes, columns: Mapping[str, type]) -> pd.DataFrame:
    # No column's name holds a separator, so the first one in the file is the file's.
    separator = chr(next((byte for byte in data if byte in b",;\t"), ord(",")))
    read = partial(pd.read_csv, sep=separator, skipinitialspace=True)
    spellings = {name.lower(): name for name in columns}
    names = [spellings.get(name.strip().lower(), name) for name in read(io.BytesIO(data), nrows=0)]
    table = read(
        io.BytesIO(data), header=0, names=names, keep_default_na=False, na_values=[""],
        dtype={name: str for name, kind in columns.items() if kind is str},
    ).dropna(how="all")  # fmt: skip
    for column, kind in columns.items():
        if column not in table:
            raise ValueError(f"it has no column {column!r}, only {', '.join(table)[:200]}")
        cells = table[column]
        if kind is str:
            cells = cells.fillna("")
            table[column] = cells.map({cell: as_written(cell) for cell in cells.unique()})
            continue
        numbers = pd.to_numeric(cells, errors="coerce").astype(float)
        is_right = (numbers % 1 == 0) if kind is int else np.isfinite(numbers) | cells.isna()
        for row, cell in cells[~is_right].head(1).astype(object).fillna("").items():
            wanted = "a whole number" if kind is int else "a number with a decimal point"
            raise ValueError(f"line {row + 2} has {str(cell)!r} for {column}, not {wanted}")
        table[column] = numbers.astype(kind)
    return table


def read_table(folder: RunFolder, name: str, columns: Mapping[str, type]) -> pd.DataFrame:
    """A stored table, which must have these columns of str, int or float."""
    if not folder.exists(name):
        raise InputError(
            f"{folder.location} has no {name} yet; run `predprey {folder.record['command']}` "
            "on it again to finish"
        )
    try:
        table = _parse(folder.read(name), columns)
    except UnicodeDecodeError:
        raise damage(folder, name, "it is not UTF-8 text") from None
    except ValueError as error:
        raise damage(folder, name, str(error).strip()) from None
    written = folder.record.get("rows", {}).get(name, len(table))
    if len(table) != written:
        raise damage(folder, name, f"it has {len(table):,} rows of the {written:,} written")
    return table


def require_each_once(
    folder: RunFolder, name: str, table: pd.DataFrame, **keys: Collection[object]
) -> None:
    """Refuse a table that has not just one row for each combination of these columns' values."""
    found = dict(Counter(zip(*(table[key].tolist() for key in keys), strict=True)))
    wanted = dict.fromkeys(product(*keys.values()), 1)
    for key in wanted | found if found != wanted else ():
        if found.get(key) != wanted.get(key):
            which = ", ".join(f"{column} {value}" for column, value in zip(keys, key, strict=True))
            problem = f"it should have {wanted.get(key, 'no')} row for {which}"
            raise damage(folder, name, f"{problem}, but has {found.get(key, 'none')}")
