"""Frozen, strictly typed settings whose errors are one readable line."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from predprey_env.base.errors import InputError, suggest


def _plain(value: Any) -> Any:
    """NumPy scalars, as sweeps produce them, become Python's."""
    return value.item() if getattr(value, "shape", None) == () else value


def _whole(value: Any) -> Any:
    value = _plain(value)
    return int(value) if isinstance(value, float) and value.is_integer() else value


Whole = Annotated[int, Field(strict=True, ge=0, lt=2**63), BeforeValidator(_whole)]
Count = Annotated[int, Field(strict=True, ge=1, lt=2**63), BeforeValidator(_whole)]
Seed = Annotated[int, Field(strict=True, ge=0, lt=2**64), BeforeValidator(_whole)]
Amount = Annotated[float, Field(strict=True, ge=0, le=1e6), BeforeValidator(_plain)]
Positive = Annotated[float, Field(strict=True, gt=0, le=1e6), BeforeValidator(_plain)]
Fraction = Annotated[float, Field(strict=True, ge=0, le=1), BeforeValidator(_plain)]
Flag = Annotated[bool, Field(strict=True), BeforeValidator(_plain)]
# Marks a word in which letter case and stray spaces do not matter.
Folded = BeforeValidator(lambda word: word.strip().lower() if isinstance(word, str) else word)


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, values: Any) -> Any:
        for key in values if isinstance(values, Mapping) else ():
            if key not in cls.model_fields:
                raise ValueError(f"unknown option {key!r}; {suggest(key, cls.model_fields)}")
        return values

    @classmethod
    def parse(cls, values: Mapping[str, Any]) -> Self:
        """Validate `values`, raising an InputError that names the first wrong one."""
        try:
            return cls.model_validate(dict(values))
        except ValidationError as error:
            first = error.errors()[0]
            if first["type"] == "value_error":
                problem = str(first["ctx"]["error"])
            elif first["type"] == "missing":
                problem = "is missing"
            else:
                problem = f"{first['msg'].removeprefix('Input ')}, got {first['input']!r}"
            where = ".".join(map(str, first["loc"]))
            raise InputError(f"{where}: {problem}" if where else problem) from None

    def __setstate__(self, state: dict[Any, Any]) -> None:
        """A pickle lacks the options that were added after it was written."""
        fields = type(self).model_fields
        defaults = {key: field.default for key, field in fields.items()}
        super().__setstate__(state | {"__dict__": defaults | state["__dict__"]})

    def replace(self, **changes: Any) -> Self:
        """A validated copy with some values changed."""
        return self.parse(self.model_dump() | changes) if changes else self

    def differences(self, other: Self) -> dict[str, tuple[Any, Any]]:
        """Each field that differs, with this object's value and the other's."""
        return {
            key: (mine, getattr(other, key)) for key, mine in self if mine != getattr(other, key)
        }
