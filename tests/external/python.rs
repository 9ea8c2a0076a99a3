//! What is particular to Python, and the original Neo's neuros.

use crate::harness::*;

const LIBRARIES: &str = r#"
import asyncio, datetime, enum, importlib, os, pathlib, random, urllib.error, urllib.request, zoneinfo
from dataclasses import dataclass
import httpx, requests
from neo import neuro
from helpers.words import WORDS

GENERATOR = random.Random()
SESSION = requests.Session()
SESSION.headers["Authorization"] = f"Bearer {os.getenv('TOKEN')}"

class Colour(enum.Enum):
    RED = "red"

@dataclass
class Point:
    colour: Colour
    day: datetime.date

@neuro
async def run(url: str, points: list[Point] | None):
    if not url:
        return importlib.import_module("helpers.late").fail()
    async with httpx.AsyncClient() as client:
        awaited = (await client.get(f"{url}/?async")).text
    try:
        urllib.request.urlopen("https://example.com")
    except urllib.error.URLError as error:
        refusal = type(error.reason).__name__
    try:
        import planted
    except ImportError:
        planted = None
    return {
        "requests": [SESSION.post(f"{url}/repeat", json={"a": 1}).text, requests.get(f"{url}/redirect?/?moved").text],
        "httpx": [httpx.get(f"{url}/latin1").text, awaited],
        "gathered": await asyncio.gather(asyncio.sleep(0.01, "a"), asyncio.to_thread(str, 1)),
        "lazily": ["é".encode("cp850")[0], str(importlib.import_module("fractions").Fraction(2, 4))],
        "data": [pathlib.Path(__file__).with_name("notes.txt").read_text(), str(zoneinfo.ZoneInfo("Asia/Tokyo").utcoffset(datetime.datetime.now()))],
        "next": points[0].day + datetime.timedelta(days=1), "points": points,
        "refusal": refusal, "planted": planted, "words": WORDS, "random": [GENERATOR.random(), random.random()],
    }
"#;

#[tokio::test]
async fn packages_http_clients_asyncio_and_tracebacks_work() {
    let (world, site) = (World::new(), Site::start().await);
    let folder = world.home.join("skills/py");
    let rights = format!(
        "[capabilities]\npost = ['{}']\nsecrets = ['TOKEN']\nread = ['**']",
        site.url
    );
    for (path, text) in [
        (
            "neuro.toml",
            manifest("py", &(optional("url points") + &rights)).as_str(),
        ),
        ("main.py", LIBRARIES),
        ("requirements.txt", "\u{feff}# HTTP\r\nrequests\r\n"),
        (
            "pyproject.toml",
            "[project]\ndependencies = ['httpx>=0.28', 'tzdata']",
        ),
        (
            "helpers/words.py",
            "import pathlib\nWORDS = pathlib.Path(__file__).with_name('words.txt').read_text()",
        ),
        ("helpers/words.txt", "from beside it"),
        (
            "helpers/late.py",
            "def fail():\n    return {}['missing key']",
        ),
        ("notes.txt", "in a call"),
    ] {
        write(&folder.join(path), text);
    }
    world.neo(&["skill", "build", "py"]).await.ok();
    Run::of(
        &mut world.command(&["secret", "set", "TOKEN", "--host", &site.url]),
        "t0p-s3cret",
    )
    .await
    .ok();
    world.neo(&["skill", "grant", "py"]).await.ok();
    world.write("planted.py", "print('code from the workspace')");

    let points = json!([{ "colour": "red", "day": "2024-02-28" }]);
    let call = async || {
        world
            .call_with(
                &["--yes"],
                "py",
                json!({ "url": site.url, "points": points }),
            )
            .await
    };
    let (mut output, again) = (call().await, call().await);
    let random = output["random"].take();
    let expected = json!({
        "requests": ["Bearer neo-secret.TOKEN.placeholder", "moved"], "httpx": ["café", "async"], "gathered": ["a", "1"],
        "lazily": [130, "1/2"], "next": "2024-02-29", "points": points, "refusal": "PermissionError", "planted": null,
        "words": "from beside it", "data": ["in a call", "9:00:00"], "random": null,
    });
    assert_eq!(output, expected);
    assert!(random[0] != again["random"][0] && random[1] != again["random"][1]);
    let posted = site
        .visits()
        .into_iter()
        .find(|visit| visit.method == "POST")
        .unwrap();
    assert_eq!(
        (&*posted.body, posted.headers["authorization"].as_bytes()),
        (&br#"{"a": 1}"#[..], &b"Bearer t0p-s3cret"[..])
    );

    let failed = world.neo(&["skill", "run", "py"]).await.exits(1);
    assert_eq!(
        failed.json(),
        json!({ "error": "failed", "message": "KeyError: 'missing key' (helpers/late.py:2)" })
    );
    assert_has(
        &failed.stderr,
        "File \"helpers/late.py\", line 2, in fail\n    return {}['missing key']",
    );
    assert!(
        !failed.stderr.contains("neo_entry") && !failed.stderr.contains("asyncio"),
        "{}",
        failed.stderr
    );
    assert_eq!(
        world
            .call("py", json!({ "points": [{ "colour": "blue" }] }))
            .await["error"],
        "invalid-input"
    );
}

#[tokio::test]
async fn what_cannot_be_built_is_named_with_its_line() {
    let world = World::new();
    world
        .neo(&["skill", "new", "py", "--lang", "python"])
        .await
        .ok();
    let folder = world.home.join("skills/py");
    for (path, text, expected) in [
        ("main.py", "\ndef broken(:", "File \"main.py\", line 2"),
        (
            "main.py",
            "def late():\n    import ctypes",
            "main.py:2: cannot import `ctypes`: Python for wasm has no `_ctypes`",
        ),
        // The machine's own Python has this one.
        (
            "main.py",
            "import pip",
            "cannot import `pip`: it is not installed",
        ),
        (
            "main.py",
            "import neo\n@neo.neuro\ndef run(name, age): pass",
            "takes `age`; add that under [inputs]",
        ),
        (
            "requirements.txt",
            "numpy",
            "native code does not run in wasm",
        ),
    ] {
        write(&folder.join(path), text);
        assert_has(
            world.neo(&["skill", "build", "py"]).await.exits(1).stderr,
            expected,
        );
    }
}

const ORIGINAL: &str = r#"
import asyncio, json, pathlib

pathlib.Path("out").mkdir(exist_ok=True)

async def run(state, *, text, times=2):
    llm = state["__llm"]
    await asyncio.sleep(0.01)
    seen = [state["goal"], state.get("__history", ""), state.get("is_prime")]
    answers = [
        llm.generate_text(text, state["__prompt"]),
        json.loads(llm.generate_json(text, system_prompt="As JSON.")),
        await llm.plan(text, system_prompt="Plan."),
    ]
    return {"reply": json.dumps(seen + answers + [times])}
"#;

#[tokio::test]
async fn an_original_neuro_runs_unchanged_and_requests_only_what_it_uses() {
    let (world, model) =
        World::with_model(["words", "```json\n{\"a\": 1}\n```", "[2]"].map(Scripted::text)).await;
    let build = async |name: &str, conf: Value, code: &str| {
        let folder = world.home.join("skills").join(name);
        write(&folder.join("conf.json"), conf.to_string());
        write(&folder.join("code.py"), code);
        write(&folder.join("prompt.txt"), "Be old.");
        world.neo(&["skill", "build", name]).await
    };
    let requests = async |name: &str| {
        world.neo(&["--json", "skill", "show", name]).await.json()["capabilities"].take()
    };

    let conf = json!({ "name": "old", "inputs": ["text"], "model": null, "capabilities": { "write": ["out/**"] } });
    build("old", conf, ORIGINAL).await.ok();
    let asked = requests("old").await;
    assert_eq!(
        [&asked["model"], &asked["conversation"], &asked["write"]],
        [&json!(true), &json!(true), &json!(["out/**"])]
    );
    world.neo(&["skill", "grant", "old"]).await.ok();
    world.neo(&["--cid", "c", "-p", "echo text=hi"]).await.ok();
    let goal = "prime_checker number=7 | old text=go times=3";
    let reply = world.neo(&["--cid", "c", "-p", goal]).await.ok().json();
    let history = format!("user: echo text=hi\nassistant: Echo: hi\nuser: {goal}");
    assert_eq!(
        reply,
        json!([goal, history, true, "words", { "a": 1 }, [2], 3])
    );
    assert_eq!(model.prompt(0), ["Be old.", "go"]);

    let plain = "# No __llm or __history here.\nasync def run(state, goal='a'):\n    return {'reply': goal + state['__prompt']}";
    assert_has(
        build("plain", json!({ "name": "plain" }), plain)
            .await
            .ok()
            .stdout,
        "It is live",
    );
    let refused = build(
        "plain",
        json!({ "name": "plain" }),
        "import os\nimport subprocess",
    )
    .await
    .exits(1);
    assert_has(refused.stderr, "code.py:2: cannot import `subprocess`");
    assert_eq!(world.call("plain", json!({})).await["reply"], "aBe old.");
}
