"""Every released name still takes the calls that it took.

`public_interface.txt` lists them, and grows only with a release.
"""

import dataclasses
import inspect
from functools import reduce

import pytest

import skthreshold
from tests.helpers import ROOT

RELEASED = (ROOT / "tests" / "public_interface.txt").read_text().splitlines()


def signature_in(text):
    names = {}
    exec(f"def function{text}: pass", names)
    return inspect.signature(names["function"])


def still_holds(released, today):
    """Whether today's signature only adds optional keyword parameters."""
    kept = [
        p
        for p in today.parameters.values()
        if p.name in released.parameters
        or p.kind is not p.KEYWORD_ONLY
        or p.default is p.empty
    ]
    return [(p.name, p.kind, repr(p.default)) for p in kept] == [
        (p.name, p.kind, repr(p.default)) for p in released.parameters.values()
    ]


@pytest.mark.parametrize("line", RELEASED, ids=lambda line: line.partition("(")[0])
def test_a_released_name_still_holds(line):
    path, bracket, rest = line.partition("(")
    _, *parents, name = path.split(".")
    owner = reduce(getattr, parents, skthreshold)
    if inspect.ismodule(owner):
        assert name in owner.__all__
    if bracket:
        today = inspect.signature(getattr(owner, name))
        assert still_holds(signature_in(bracket + rest), today), today
    elif not hasattr(owner, name):
        assert name in [field.name for field in dataclasses.fields(owner)]


@pytest.mark.parametrize(
    ("today", "holds"),
    [
        ("(a, b=1, *, c=2, d=3)", True),
        ("(a, b=1, *, new=0, c=2, d=3)", True),
        ("(a, b=1, *, c=2, d=3, new)", False),
        ("(a, new=0, b=1, *, c=2, d=3)", False),
        ("(a, *, b=1, c=2, d=3)", False),
        ("(a, b=2, *, c=2, d=3)", False),
        ("(a, b=1, *, d=3, c=2)", False),
        ("(a, b=1, *, c=2)", False),
    ],
)
def test_what_counts_as_a_break(today, holds):
    released = signature_in("(a, b=1, *, c=2, d=3)")
    assert still_holds(released, signature_in(today)) is holds
