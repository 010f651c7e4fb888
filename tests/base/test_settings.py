import numpy as np
import pytest

from predprey_env.base.errors import InputError
from predprey_env.base.settings import Amount, Count, Flag, Fraction, Seed, Settings


class Inner(Settings):
    share: Fraction = 0.5


class Outer(Settings):
    steps: Count
    rate: Amount = 1.0
    seed: Seed = 0
    loud: Flag = False
    inner: Inner = Inner()


def test_numbers_are_taken_as_people_and_sweeps_write_them():
    parsed = Outer.parse({"steps": 1e6, "rate": 2, "seed": np.uint64(2**63), "loud": np.True_})
    assert [(value, type(value)) for _, value in parsed][:4] == [
        (1_000_000, int),
        (2.0, float),
        (2**63, int),
        (True, bool),
    ]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"step": 1}, "unknown option 'step'; did you mean 'steps'?"),
        ({"inner": {"x": 1}}, "inner: unknown option 'x'; choose from share"),
        ({"inner": {"share": 2}}, "inner.share: should be less than or equal to 1, got 2"),
        ({"steps": 1.5}, "steps: should be a valid integer, got 1.5"),
        ({"steps": "3"}, "steps: should be a valid integer, got '3'"),
        ({"steps": True}, "steps: should be a valid integer, got True"),
        ({"rate": -1}, "rate: should be greater than or equal to 0, got -1"),
        ({"rate": np.inf}, "rate: should be a finite number, got inf"),
        ({"rate": np.nan}, "rate: should be a finite number, got nan"),
        ({"loud": 1}, "loud: should be a valid boolean, got 1"),
    ],
)
def test_an_error_is_one_line_that_names_the_value(values, message):
    with pytest.raises(InputError) as caught:
        Outer.parse({"steps": 1} | values)
    assert str(caught.value) == message


def test_a_missing_value_is_named():
    with pytest.raises(InputError, match="steps: is missing"):
        Outer.parse({})


def test_replace_validates_and_differences_lists_the_change():
    first = Outer(steps=1)
    assert first.differences(first.replace(rate=3)) == {"rate": (1, 3)}
    with pytest.raises(InputError, match="steps"):
        first.replace(steps=0)
