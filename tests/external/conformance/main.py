import os
import sys
import urllib.request
from pathlib import Path

import neo

AUTHORIZATION = f"Bearer {os.environ['TOKEN']}"


@neo.neuro
def run(step: str, text: str, count: int, ratio: float, flag: bool, items: list[int], anything):
    if step == "types":
        changed = {"text": f"{text}!", "count": count + 1, "ratio": ratio / 2, "flag": not flag}
        return changed | {"sum": sum(items), "anything": anything}
    if step in ("file", "fail"):
        content = Path(text).read_text(newline="")
        Path("out/copy.txt").write_text(content)
        print("copied", text, file=sys.stderr)
        if step == "fail":
            raise ValueError("it went wröng")
        return {"content": content}
    if step == "http":
        request = urllib.request.Request(text, "bödy".encode(), {"Authorization": AUTHORIZATION})
        with urllib.request.urlopen(request) as response:
            return {"status": response.status, "body": response.read().decode()}
    if step == "capabilities":
        calls = neo.store.get("calls", 0) + 1
        neo.store.set("calls", calls)
        shouted = neo.commands.run(["tr", "a-z", "A-Z"], stdin=text).stdout
        answer = neo.model.ask(text, system=neo.prompt())
        return {"calls": calls, "answer": answer, "goal": neo.conversation.goal(), "shouted": shouted}
    while True:
        pass
