"""Things can be found and read, also when there are many."""

from concurrent.futures import ThreadPoolExecutor

from playwright.sync_api import expect
from world import node

MARKDOWN = """Title
=====

2*3*4 = 24, [**bold**](https://a.test/R_(b)), __strong__, *slanted* and &amp;.

https://a.test/pathを見て

مرحبا بالعالم

| a | b |
| --- | --: |
| x \\| y | 2 |

```python
def f(): pass
```

<script>alert(1)</script> <img src=x onerror=alert(2)> [a](javascript:alert(3)) ![b](http://127.0.0.1:9/b.png)
"""


def test_markdown(world, tab):
    world.answer(MARKDOWN)
    tab.send("Show me")
    tab.has_ended(1)
    expect(tab(".reply h2")).to_have_text("Title")
    expect(tab(".reply p").first).to_have_text("2*3*4 = 24, bold (a.test), strong, slanted and &.")
    expect(tab(".reply :is(strong, em)")).to_have_text(["bold", "strong", "slanted"])
    expect(tab(".reply td").first).to_have_text("x | y")
    expect(tab(".reply .hljs-keyword").first).to_have_text("def")
    expect(tab(".reply p", "مرحبا")).to_have_css("direction", "rtl")
    links = tab(".reply a").evaluate_all("all => all.map(own => own.href)")
    assert links == ["https://a.test/R_(b)", "https://a.test/path", "http://127.0.0.1:9/b.png"]
    tab.sees("<script>alert(1)</script> <img src=x")
    expect(tab(".reply :is(img, script)")).to_have_count(0)
    tab.look("markdown")
    tab.send("/help")
    expect(tab(".reply td", "/rewind")).to_be_visible()


def test_a_diff_and_a_refusal_are_whole(world, tab):
    world.file("a;b.sql").write_text("-- comment\nselect 1;\n")
    tab.send("edit_file path='a;b.sql' old='-- comment' new='++ plus'")
    tab.has_ended(1)
    tab.press("Diff")
    expect(tab(".diff .removed")).to_have_text("--- comment")
    expect(tab(".diff .added")).to_have_text("+++ plus")
    tab.look("diff")
    world.file("a;b.sql").write_text("later")
    tab.press("Undo")
    expect(tab("dialog")).to_contain_text("later work in `a;b.sql`")
    tab.press("Overwrite")
    tab.sees("and undone")


def test_500_conversations_a_turn_of_200_nodes_and_500_turns(world, open_tab):
    world.serve()
    world.say("old", "/profile agent")
    world.say("old", f"echo text='{'some words before it ' * 20}needle'")
    world.say("named", "echo text=a")
    world.say("named", "/rename Travel to Oslo")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda number: world.say(f"c{number}", f"echo text='needle {number}'"), range(500)))
    for number in range(500):
        world.say("long", f"echo text='turn number {number:03}.'")
    wide = {f"n{number}": node("prime_checker", number=number) for number in range(198)}
    wide |= {"bad": node("read_file", path="missing") | {"on_error": "skip"}, "end": node("echo", wide, text="Done")}
    world.answer(wide, "All checked.")
    world.say("wide", "Check them all")

    tab = open_tab("c/wide")
    expect(tab(".summary")).to_contain_text("200 nodes: 1 failed, 199 done")
    assert len(set(tab(".node").evaluate_all("all => all.map(own => own.offsetLeft)"))) >= 4
    tab.press("✗ bad")
    expect(tab(".details")).to_contain_text("missing")
    tab.look("wide")

    tab.go("c/long")
    expect(tab(".turn").last).to_contain_text("number 499.")
    expect(tab(".turn footer").last).to_be_in_viewport()
    tab.look("long")
    tab.press("Show earlier turns (460)")
    expect(tab(".turn")).to_have_count(80)
    expect(tab(".said", "number 460.")).to_be_in_viewport()

    search = tab.field("Search conversations")
    search.fill("number 003.")
    tab("nav .hit", "number 003.").last.click()
    expect(tab(".target .said")).to_be_in_viewport()
    expect(tab(".target")).to_contain_text("number 003.")
    search.fill("oslo")
    expect(tab("nav .list a")).to_have_text(["Travel to Oslo"])
    search.fill("needle")
    for shown in [50, 200, 800]:
        expect(tab("nav .hit")).to_have_count(shown)
        tab.press("Show older messages")
    expect(tab("nav .hit").last).to_contain_text("echo text='some words")
    expect(tab("nav .hit").last.locator("mark")).to_have_text("needle")
    tab.go("neuros")
    expect(tab("[data-neuro=echo]")).to_be_attached()
    search.fill("needle 49")
    expect(tab("nav .hit").first).to_contain_text("needle 49")
    tab.look("neuros-and-search")
