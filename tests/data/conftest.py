import pytest
from data.builders import Lab


@pytest.fixture
def lab(make):
    return Lab(make)
