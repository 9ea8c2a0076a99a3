"""What the page shows is so, whoever changed it."""

import queue
import re

from playwright.sync_api import expect
from world import node

GREETS = "export const run = () => ({ reply: 'Hi' });"


def test_it_says_when_neo_has_gone_and_catches_up(world, tab):
    world.say("other", "echo text=earlier")
    expect(tab("nav .list a")).to_have_count(1)
    world.stop()
    tab("nav .list a").click()
    expect(tab(".banner")).to_contain_text("Neo cannot be reached")
    tab.send("echo text=kept")
    expect(tab(".toast")).to_be_visible()
    expect(tab.field("Message")).to_have_value("echo text=kept")
    tab.look("gone")
    world.serve()
    tab.send("write_file path=a.txt content=a")
    tab.has_ended(2)
    expect(tab(".banner")).to_have_count(0)


def test_a_conversation_that_is_deleted_elsewhere(world, open_tab):
    first = open_tab()
    world.say("c", "echo text=old")
    second = open_tab("c/c")
    first.go("c/c").press("Actions")
    first.press("Delete")
    first("dialog").get_by_role("button", name="Delete").click()
    second.sees("has been deleted")
    second.send("echo text=new")
    expect(second(".reply")).to_have_text(["Echo: new"])


def test_a_card_follows_undo_from_anywhere_and_outlasts_later_entries(world, tab):
    tab.send("write_file path=a.txt content=a")
    tab.has_ended(1)
    tab.press("Undo")
    tab.sees("1 file changed, and undone")
    tab.send("/redo")
    expect(tab.button("Undo")).to_be_visible()
    world.neo("undo")
    expect(tab.button("Redo")).to_be_visible()
    for number in range(205):
        world.http("/skills/write_file/run", {"path": "b.txt", "content": str(number)})
    tab.page.reload()
    tab.press("Redo")
    expect(tab.button("Undo")).to_be_visible()
    assert world.file("a.txt").read_text() == "a"


def test_a_neuro_follows_its_files_and_its_consent(world, open_tab):
    folder = world.script("greet", GREETS, "capabilities.store = true")
    world.neo("skill", "grant", "greet")
    tab = open_tab("neuros/greet")
    tab.sees("A neuro called <b>greet</b>")
    expect(tab(".standing")).to_contain_text("Live")
    for main, standing in [("export const run = (", "Broken"), (GREETS, "Live")]:
        (folder / "main.js").write_text(main)
        expect(tab(".standing")).to_contain_text(standing)
    expect(tab(".problem")).to_have_count(0)
    world.script("greet", GREETS, "capabilities = { store = true, model = true }")
    expect(tab(".check", "new")).to_have_text("ask your model new")
    world.neo("skill", "revoke", "greet")
    tab.sees("It asks to")
    expect(tab(".standing")).to_contain_text("not granted")


def test_a_mode_that_waits_outlasts_a_reload_and_stop(world, tab):
    world.sender()
    tab.send("send text=a")
    tab.sees("Neo needs your yes")
    tab.field("Mode").select_option("read-only")
    tab.sees("It applies once this turn ends.")
    tab.page.reload()
    expect(tab.field("Mode")).to_have_value("read-only")
    tab.press("Stop")
    tab.has_ended(2)
    expect(tab(".turn").first).to_contain_text("Cancelled")
    tab.page.reload()
    expect(tab.field("Mode")).to_have_value("read-only")


def test_a_streamed_reply_outlasts_a_reload_and_stop(world, tab):
    pieces = queue.Queue()
    world.answer(pieces)
    tab.send("Write some code")
    pieces.put("Here it is, with enough words that nobody could take it for a plan:\n\n```js\nconst a = 1;\n")
    expect(tab(".reply pre")).to_contain_text("const a")
    tab.page.reload()
    tab.sees("Working")
    pieces.put("const b = 2;\n")
    expect(tab(".reply pre")).to_contain_text("const a = 1;\nconst b")
    tab.page.keyboard.press("Escape")
    tab.has_ended(1)
    tab.page.reload()
    expect(tab(".reply pre")).to_contain_text("const b")


def test_a_conversation_of_another_workspace_says_so(world, open_tab):
    (world.root / "elsewhere").mkdir()
    world.neo("--workspace", str(world.root / "elsewhere"), "--cid", "c", "-p", "echo text=a")
    expect(open_tab("c/c")(".banner")).to_have_text(re.compile("worked in .*elsewhere.*works in .*work"))


def test_nodes_and_files_are_called_what_they_are(world, tab):
    first = {"a": node("prime_checker", number=7), "b": node("read_file", ["a"], path="missing")}
    files = {f"w{n}": node("write_file", path=f"d{n % 2}/{n}.txt", content="x") for n in range(4)}
    world.answer(first, {"a": first["a"], **files}, "Done.")
    tab.send("Do it")
    tab.has_ended(1)
    expect(tab("[data-node=a]").last).to_have_attribute("data-status", "reused")
    tab.sees("4 files changed")
    world.answer({"x": node("wait", seconds=3000), "y": node("echo", ["x"], text="a")})
    tab.send("Wait")
    expect(tab("[data-node=x]")).to_have_attribute("data-status", "running")
    tab.press("Stop")
    expect(tab(".node[data-status=cancelled]")).to_have_count(2)


def test_six_tabs_all_work(world, open_tab):
    tabs = [open_tab("neuros") for _ in range(7)]
    world.script("greet", GREETS)
    for tab in tabs:
        tab.page.bring_to_front()
        expect(tab("[data-neuro=greet]")).to_be_visible()
