"""A throwaway Neo with a scripted model, and a site for it to reach."""

import json
import os
import queue
import signal
import subprocess
import threading
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

TOKEN = "the-token"
PATIENCE = 120


def node(neuro, after=(), **params):
    return {"neuro": neuro, "params": params, "after": list(after)}


class Outside(ThreadingHTTPServer):
    """The model, at /v1, and a site everywhere else. An answer is a plan's nodes, a text, or a queue of its pieces."""

    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.answers, self.asked, self.posted = [], [], []
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def handle_error(self, *_):
        """Neo hangs up when a turn is stopped."""


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def start(self, status, kind):
        self.send_response(status)
        self.send_header("content-type", kind)
        self.end_headers()

    def do_GET(self):
        self.start(200 if self.path == "/api/tags" else 404, "application/json")
        self.wfile.write(b'{"models": [{"name": "tiny:1b"}]}')

    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        if not self.path.endswith("/chat/completions"):
            self.server.posted.append(body)
            return self.start(200, "text/plain")
        request, answer = json.loads(body), self.server.answers.pop(0)
        self.server.asked.append(request)
        self.start(200, "text/event-stream")
        if isinstance(answer, dict):
            call = {"name": request["tools"][0]["function"]["name"], "arguments": json.dumps({"nodes": answer})}
            self.send({"tool_calls": [{"index": 0, "id": "call", "type": "function", "function": call}]})
        else:
            for piece in iter(answer.get, None) if isinstance(answer, queue.Queue) else [answer]:
                self.send({"content": piece})
        self.send({}, "stop")
        self.wfile.write(b"data: [DONE]\n\n")

    def send(self, delta, finish=None):
        chunk = {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}
        self.wfile.write(f"data: {json.dumps(chunk)}\n\n".encode())


class World:
    def __init__(self, root):
        self.root, self.home, self.workspace = root, root / "home", root / "work"
        self.outside, self.server, self.port = Outside(), None, 0
        self.workspace.mkdir()
        (self.home / "cache").mkdir(parents=True)
        for cache in ["code", "build", "interpreters"]:
            shared = Path(os.environ["NEO_TEST_CACHE"]) / cache
            shared.mkdir(exist_ok=True)
            (self.home / "cache" / cache).symlink_to(shared)
        self.env = {name: value for name, value in os.environ.items() if not name.endswith(("_API_KEY", "_MODEL"))}
        self.env |= {"NEO_HOME": str(self.home), "NEO_TOKEN": TOKEN, "NEO_MODEL": "openai/scripted"}
        self.env |= {"OPENAI_BASE_URL": f"{self.outside.url}/v1", "OLLAMA_HOST": self.outside.url}

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def serve(self, *flags):
        """It keeps its port when it is started again."""
        command = [os.environ["NEO"], "serve", "--json", "--listen", f"127.0.0.1:{self.port}", "--drain", "1s", *flags]
        self.server = subprocess.Popen(command, env=self.env, cwd=self.workspace, stdout=subprocess.PIPE)
        self.port = int(json.loads(self.server.stdout.readline())["url"].strip("/").rsplit(":", 1)[1])

    def stop(self, how=signal.SIGTERM):
        self.server.send_signal(how)
        self.server.wait(PATIENCE)

    def neo(self, *words, check=True):
        command = [os.environ["NEO"], *words]
        ended = subprocess.run(
            command, env=self.env, cwd=self.workspace, stdin=subprocess.DEVNULL, capture_output=True, text=True
        )
        assert ended.returncode == 0 or not check, ended.stderr
        return ended.stdout

    def http(self, path, body=None):
        headers = {"content-type": "application/json", "authorization": f"Bearer {TOKEN}"}
        request = urllib.request.Request(self.url + path, body and json.dumps(body).encode(), headers)
        return json.load(urllib.request.urlopen(request, timeout=PATIENCE))

    def say(self, cid, text, wait=True):
        return self.http("/chat", {"cid": cid, "text": text, "wait": wait})

    def answer(self, *answers):
        self.outside.answers.extend(answers)

    def file(self, name):
        return self.workspace / name

    def script(self, name, main, manifest="", folder=None):
        folder = folder or self.home / "skills" / name
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "main.js").write_text(main)
        (folder / "neuro.toml").write_text(f"name = '{name}'\ndescription = 'A neuro called <b>{name}</b>'\n{manifest}")
        return folder

    def sender(self, name="send"):
        """A granted neuro that posts its `text` to the site, which takes a yes."""
        post = f"(await fetch('{self.outside.url}/in', {{ method: 'POST', body: text }})).status"
        manifest = f"inputs.text.type = 'string'\ncapabilities.post = ['{self.outside.url}']"
        self.script(name, f"export const run = async ({{ text }}) => ({{ status: {post} }});", manifest)
        self.neo("skill", "grant", name)
