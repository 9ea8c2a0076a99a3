"""Makes a project in a temporary folder, and moves it into place."""

import os
import shutil
import stat
import sys
import tempfile
from pathlib import Path

with tempfile.TemporaryDirectory() as temporary:
    project = Path(temporary, "project")
    (project / "bin").mkdir(parents=True)
    (project / "README.md").write_text(sys.argv[1].title())
    shutil.move(project, sys.argv[1])

script = Path(sys.argv[1], "bin", "run")
script.write_text("#!/bin/sh\necho hi\n")
script.chmod(script.stat().st_mode | stat.S_IXUSR | stat.S_IXGRP | stat.S_IXOTH)
shutil.copy("sales.csv", Path(sys.argv[1], "data.csv"))
shutil.copytree("docs", Path(sys.argv[1], "docs"))
for folder, _, names in sorted(os.walk(sys.argv[1])):
    print(folder, sorted(names))
# It is left open, as scripts often leave one.
open("unclosed.txt", "w").write("flushed at exit")  # noqa: SIM115
