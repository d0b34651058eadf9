"""Prints a build's compile_commands.json with one entry for each source, for clang-tidy.

The precompiled headers are left out: they are another compiler's, and would hide a missing include.
"""

import json
import re
import sys
from pathlib import Path

entries = []
for entry in json.loads(Path(sys.argv[1]).read_text(encoding="utf-8")):
    command = re.sub(r" -include \S*cmake_pch.hxx", "", entry["command"])
    sources = [entry["file"]]
    if "/Unity/" in entry["file"]:
        sources = re.findall(r'#include "(.*)"', Path(entry["file"]).read_text(encoding="utf-8"))
    for source in sources:
        entries.append(entry | {"file": source, "command": command.replace(entry["file"], source)})
print(json.dumps(entries, indent=1))
