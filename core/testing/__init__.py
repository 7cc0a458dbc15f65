"""Test cases for pipelines: what `rerail test` runs, and the same from Python."""

from rerail.core.testing.cases import Case, CaseMock, Expect, ExpectActivity, ExpectFile, ExpectQuery, Setup
from rerail.core.testing.outcomes import Failure, Outcome
from rerail.core.testing.suite import Suite

__all__ = [
    "Case",
    "CaseMock",
    "Expect",
    "ExpectActivity",
    "ExpectFile",
    "ExpectQuery",
    "Failure",
    "Outcome",
    "Setup",
    "Suite",
]
