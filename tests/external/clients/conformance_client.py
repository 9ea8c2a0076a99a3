#!/usr/bin/env python3
"""Uses a server through `neo`, as a person would. Started by Neo as its browser, it opens the login's address."""

import json
import os
import subprocess
import sys
import urllib.request

ARGUMENTS = {"s_add_numbers": ["a=1", "b=2"]}


def neo(*words):
    print("neo", *words, file=sys.stderr)
    run = subprocess.run([os.environ["NEO"], "--json", "--yes", *words], stdout=subprocess.PIPE, text=True)
    print(run.stdout, file=sys.stderr)
    return json.loads(run.stdout)


def use(url):
    context = json.loads(os.environ.get("MCP_CONFORMANCE_CONTEXT", "{}"))
    flags = []
    if "client_id" in context:
        flags = ["--client-id", context["client_id"], "--client-secret", context["client_secret"]]
    elif os.environ["MCP_CONFORMANCE_SCENARIO"] == "auth/basic-cimd":
        flags = ["--client-id", "https://conformance-test.local/client-metadata.json"]
    [status] = neo("mcp", "add", "s", url, *flags)
    if status["problem"]:
        [status] = neo("mcp", "login", "s")
    assert not status["problem"]
    for tool in status["tools"]:
        call = ["skill", "run", tool, *ARGUMENTS.get(tool, [])]
        if "neo mcp login s" in neo(*call).get("message", ""):
            neo("mcp", "login", "s")
            assert "error" not in neo(*call)


if "redirect_uri=" in sys.argv[1]:
    urllib.request.build_opener(urllib.request.ProxyHandler({})).open(sys.argv[1]).read()
else:
    use(sys.argv[1])
