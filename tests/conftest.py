import pytest
from hypothesis import settings

from tests.helpers import Spy

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=60, database=None
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _empty_spy_log():
    Spy.log = ()
