"""An action happens once, and a question can be judged."""

import pytest
from conftest import DESKTOP, PHONE
from playwright.sync_api import expect
from world import node

NAME_OF_THE_FOCUS = """() => {
    const own = document.activeElement;
    return own.matches("a, button, input, textarea") ? (own.ariaLabel ?? (own.labels?.[0] ?? own).textContent) : "";
}"""


def twice_at_once(button):
    button.evaluate("own => { own.click(); own.click() }")


@pytest.mark.parametrize("click_twice", [lambda button: button.dblclick(delay=60), twice_at_once])
def test_a_double_click_acts_once(world, tab, click_twice):
    world.sender()
    world.neo("skill", "grant", "send", "--deny", "post")
    tab.send("write_file path=a.txt content=a")
    tab.has_ended(1)
    click_twice(tab.button("Undo"))
    expect(tab.button("Redo")).to_be_enabled()
    assert not world.file("a.txt").exists()

    click_twice(tab.button("Branch from here"))
    expect(tab("h1")).to_contain_text("Branch 1: write_file")
    expect(tab("nav .list a").first).to_have_attribute("aria-current", "page")

    tab.go("neuros/send")
    click_twice(tab.button("Revoke"))
    expect(tab.button("Grant")).to_be_enabled()
    tab.press("Grant")
    expect(tab.button("Revoke")).to_be_focused()
    tab.field("text").fill("once")
    click_twice(tab.button("Run"))
    click_twice(tab.button("Allow once"))
    expect(tab(".result")).to_contain_text("200")
    assert (world.outside.posted, len(world.http("/conversations")), world.http("/approvals")) == ([b"once"], 2, [])


def test_a_question_has_its_stakes_and_its_buttons_in_view(world, tab):
    world.sender()
    world.file("big.txt").write_text("A line of a long file\n" * 5200)
    world.file("old.txt").write_text("old")
    world.answer({"read": node("read_file", path="big.txt"), "post": node("send", text="{{read.content}}")}, "Sent.")
    tab.send("Send it")
    for size in [PHONE, DESKTOP]:
        tab.page.set_viewport_size(size)
        expect(tab(".flow").first).to_contain_text("big.txt would go to")
        for part in [tab(".flow").first, tab(".stakes code").first, tab.button("Refuse")]:
            expect(part).to_be_in_viewport()
    tab.look("question")
    tab.press("Always")
    tab.has_ended(1)

    tab.go("questions")
    expect(tab("section li").first).to_contain_text("Always lets")
    tab.look("questions")
    standing = len(world.http("/answers"))
    tab.press("Take back")
    expect(tab("section li")).to_have_count(standing - 1)

    world.sender("other")
    world.answer({"post": node("other", text="hello"), "clean": node("delete_file", path="old.txt")})
    tab.go("").send("Tell them, and clean up")
    expect(tab(".also")).to_contain_text("delete_file old.txt")


def test_a_draft_is_shown_as_code(world, tab):
    files = {
        "neuro.toml": "name = 'greet'\ndescription = 'Greets'\ncapabilities.store = true",
        "main.js": "export function run() {\n  return { reply: 'hi' };\n}",
        "tests.json": '{"case": [{"name": "greets", "expect": {"output": {"reply": "hi"}}}]}',
    }
    world.answer("".join(f"{name}\n```\n{text}\n```\n" for name, text in files.items()))
    tab.send("neuro_crafter task='say hi'")
    tab.has_ended(1)
    tab.send("dev_save")
    expect(tab(".question pre")).to_have_text(files["main.js"])
    expect(tab(".question .hljs-keyword").first).to_be_visible()
    tab.sees("may from now on keep its own data")
    tab.look("draft")
    tab.press("Save and grant")
    tab.has_ended(2)
    assert world.say("c", "greet")["reply"] == "hi"


def test_a_forms_question_stays_with_its_form(world, tab):
    world.sender()
    tab.go("neuros/send").field("text").fill("a")
    tab.press("Run")
    tab.sees("Neo needs your yes")
    tab.go("neuros/echo").press("Run")
    expect(tab(".result")).to_contain_text("Echo: ")
    expect(tab(".question")).to_have_count(0)
    tab.go("questions").sees("Outside any conversation")
    tab.go("neuros/send").press("Allow once")
    expect(tab(".result")).to_contain_text("200")


def test_a_form_sends_what_was_typed_and_keeps_it(world, tab):
    main = "export function run(all) { console.log('a log'); return { ...all, big: String(all.list[0]) }; }"
    inputs = "[inputs]\nnumber.type = 'number'\nlist.type = 'array'\nnote = { type = 'string', default = 'usual' }"
    world.script("show", main, f"capabilities.store = true\n{inputs}")
    tab.go("neuros/show").field("number").fill(".5")
    tab.field("list").fill("[9007199254740993]")
    tab.field("Send note as an empty text").check()
    tab.press("Run")
    expect(tab(".result")).to_contain_text("grant it on its page")
    tab.press("Grant")
    world.script("show", main + "\n", f"capabilities.store = true\n{inputs}")
    expect(tab.button("Revoke")).to_be_visible()
    tab.press("Run")
    for shown in ['"number": 0.5', '"note": ""', '"big": "9007199254740993"', "[ 9007199254740993 ]", "a log"]:
        expect(tab(".result")).to_contain_text(shown)
    tab.look("neuro")

    tab.go("neuros/wait").field("seconds").fill("3000")
    tab.press("Run")
    tab.press("Stop")
    expect(tab(".result")).to_have_text("Stopped.")


def test_revoking_a_part_of_neo_is_warned_of(world, tab):
    tab.go("neuros/planner").press("Revoke")
    expect(tab("dialog")).to_contain_text("It is part of Neo")
    tab.look("dialog")
    tab.press("Cancel")
    expect(tab.button("Revoke")).to_be_focused()
    assert all(neuro["granted"] for neuro in world.http("/skills"))


def test_a_wrong_token_is_named_and_replaces_nothing(world, open_tab):
    world.serve("--require-token")
    tab = open_tab(token=None)
    tab.sees("This Neo needs its token")
    for wrong in ["wrong", "トークン"]:
        tab.field("Token").fill(wrong)
        tab.press("Go on")
        tab.sees("That is not this Neo's token.")
    tab.look("token")
    tab.field("Token").fill(world.env["NEO_TOKEN"])
    tab.press("Go on")
    tab.sees("What shall Neo do?")
    old = open_tab(token="an-old-one")
    old.sees("so it was not kept")
    old.sees("What shall Neo do?")
    assert "token" not in old.page.url


def test_without_the_token_it_asks_for_it(world, open_tab):
    world.sender()
    tab = open_tab(token=None)
    tab.send("send text=a")
    tab.press("Allow once")
    tab.field("Token").fill(world.env["NEO_TOKEN"])
    tab.press("Go on")
    tab.press("Allow once")
    tab.has_ended(1)
    assert world.outside.posted == [b"a"]


def test_a_held_enter_agrees_to_nothing(world, tab):
    tab.go("schedules").press("Add a schedule")
    tab.field("What to do").fill("write_file path=a.txt content=a")
    tab.field("Times").fill("0 8 1 1 *")
    tab.page.keyboard.down("Enter")
    expect(tab.button("Agree and save")).to_be_enabled()
    tab.page.keyboard.down("Enter")
    tab.page.keyboard.up("Enter")
    tab.frames()
    expect(tab.button("Agree and save")).to_be_enabled()
    assert world.http("/schedules") == []


def test_an_address_that_cannot_be_one_is_named(tab):
    tab.go("c/a%2Fb/1.5").sees("No conversation can have this address.")
    expect(tab(".banner")).to_have_count(0)


def test_by_keyboard_alone(world, tab):
    keys = tab.page.keyboard

    def reach(name, key="Tab"):
        for _ in range(80):
            keys.press(key)
            if tab.page.evaluate(NAME_OF_THE_FOCUS).strip().startswith(name):
                return
        raise AssertionError(f"{name} cannot be reached")

    world.sender()
    expect(tab.field("Message")).to_be_focused()
    world.answer({"a": node("write_file", path="a.txt", content="a"), "b": node("echo", ["a"], text="b")})
    keys.type("Write a file\n")
    tab.has_ended(1)
    # It can come after the turn's end, and tabbing past its place would leave the page.
    expect(tab.button("Undo")).to_be_visible()
    reach("Undo", "Shift+Tab")
    keys.press("Enter")
    expect(tab.button("Redo")).to_be_focused()
    reach("✓", "Shift+Tab")
    keys.press("ArrowRight")
    keys.press("Space")
    expect(tab(".details")).to_contain_text("Echo: b")
    reach("Message")
    keys.type("send text=a\n")
    tab.sees("Neo needs your yes")
    reach("Allow once", "Shift+Tab")
    keys.press("Enter")
    tab.has_ended(2)
    expect(tab(".turn").last).to_be_focused()
    keys.press("Control+k")
    expect(tab.field("Search conversations")).to_be_focused()
    reach("Memories", "Shift+Tab")
    keys.press("Enter")
    expect(tab("main")).to_be_focused()
    reach("A new memory")
    keys.type("I type")
    reach("Remember")
    keys.press("Enter")
    expect(tab(".memory")).to_contain_text("I type")
