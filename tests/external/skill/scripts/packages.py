"""One package is declared, and one is only imported."""

import sys

import yaml
from tabulate import tabulate

read = yaml.safe_load(sys.stdin)
print(tabulate(read.items(), headers=["key", "value"]))
print(yaml.safe_dump(read, allow_unicode=True))
