import os
import signal
from pathlib import Path

import pytest

SHARED = Path(__file__).parents[2] / "shared" / "data"

# A shell starts background jobs with Ctrl-C ignored, and tests of it would then wait for ever.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def shared():
    """The folder of outside test data. Tests that need it skip without it, except in CI."""
    if not SHARED.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"no test data in {SHARED}")
    return SHARED
