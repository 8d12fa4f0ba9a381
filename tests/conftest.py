import os
import signal
from pathlib import Path

import pytest
from hypothesis import settings

# A shell starts its background jobs with Ctrl-C ignored, and the tests of Ctrl-C would then never end.
signal.signal(signal.SIGINT, signal.default_int_handler)
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("POSTMOOD_TEST_DATA"):
        pytest.skip("needs real posts: set POSTMOOD_TEST_DATA (see docs/development.md)")
    return Path(os.environ["POSTMOOD_TEST_DATA"])
