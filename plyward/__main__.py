"""`python -m plyward`."""

import sys

from plyward.cli import main

sys.exit(main())
