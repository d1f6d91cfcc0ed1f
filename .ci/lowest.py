"""Print each dependency at the lowest version that pyproject.toml allows, as pip constraints."""

import re
import tomllib
from pathlib import Path

project = tomllib.loads(Path(__file__).parents[1].joinpath("pyproject.toml").read_text("utf-8"))
for dependency in project["project"]["dependencies"]:
    name, version = re.split(">=|,", dependency)[:2]
    print(f"{name}=={version}")
