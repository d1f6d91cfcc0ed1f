"""Where the app's scripts and the sample data are: in the wheel, or at the top of a checkout."""

from pathlib import Path

_PACKAGE = Path(__file__).parent
_INSTALLED = _PACKAGE / "_bundle"

BUNDLE = _INSTALLED if _INSTALLED.is_dir() else _PACKAGE.parents[1]
SAMPLE_DATA = BUNDLE / "sample_data"
