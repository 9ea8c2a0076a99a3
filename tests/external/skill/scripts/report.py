#!/usr/bin/env python3
"""Totals a CSV: argparse, a neighbour, an asset, stdin, and an atomic write."""

import argparse
import csv
import json
import os
import sys
import tempfile
from pathlib import Path
from string import Template

from totals import by_region

parser = argparse.ArgumentParser()
parser.add_argument("file")
parser.add_argument("--out", type=Path)
parser.add_argument("--format", choices=["json", "markdown"], default="markdown")
arguments = parser.parse_args()
if arguments.file != "-" and not os.path.isfile(arguments.file):
    sys.exit(f"there is no {arguments.file}")

lines = sys.stdin if arguments.file == "-" else Path(arguments.file).read_text(encoding="utf-8").splitlines()
totals = by_region(csv.DictReader(lines))
if arguments.format == "json":
    text = json.dumps({total.region: float(total.amount) for total in totals}, indent=2, ensure_ascii=False)
else:
    heading = Template((Path(__file__).resolve().parents[1] / "assets" / "heading.md").read_text())
    text = heading.substitute(count=len(totals)) + "".join(f"- {t.region:>6}: {t.amount:.2f}\n" for t in totals)
if arguments.out:
    arguments.out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile("w", dir=arguments.out.parent, delete=False) as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
    os.chmod(file.name, 0o644)
    os.replace(file.name, arguments.out)
print(text)
