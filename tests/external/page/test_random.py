"""After random actions from two tabs and the command line, each tab shows what a fresh load shows."""

import contextlib
import random
import signal

import pytest
from conftest import DEADLINE
from playwright.sync_api import TimeoutError as TooLate
from playwright.sync_api import expect

ROUTES = ["c/a", "c/a", "c/b", "c/b", "neuros", "neuros/send", "questions", "schedules", "memories"]
MESSAGES = ["echo text=N", "write_file path=fN.txt content=N", "write_file path=same.txt content=N", "send text=N"]
MESSAGES += ["/undo", "/redo", "/rewind", "/mode strict", "/mode balanced", "/rename Title N", "remember text=N"]
BUTTONS = ["Undo", "Redo", "Allow once", "Always", "Refuse", "Agree", "Stop", "Take back", "Grant", "Revoke", "Pause"]
BUTTONS += ["Resume", "Run now", "Branch from here"]
SHOWN = """() => [
    location.hash,
    ...[...document.querySelectorAll('nav, main')].map(own => own.textContent),
    ...[...document.querySelectorAll('select, [type=checkbox]')].map(own => own.checked ?? own.value),
]"""


def in_a_tab(dice, tab, number):
    tab.page.bring_to_front()
    offered = [name for name in tab("main button").all_text_contents() if name in BUTTONS]
    # Another's action may take the button away, or put a dialog over it.
    with contextlib.suppress(TooLate):
        if tab("dialog").count():
            tab("dialog .primary").click(timeout=1000)
        elif offered and dice.random() < 0.5:
            tab.button(dice.choice(offered)).click(timeout=1000)
        elif tab.field("Message").count() and dice.random() < 0.8:
            tab.field("Message").fill(dice.choice(MESSAGES).replace("N", str(number)), timeout=1000)
            tab.page.keyboard.press("Enter")
        else:
            tab.go(dice.choice(ROUTES))


def in_a_terminal(dice, world, number):
    commands = [["undo"], ["redo"], ["skill", "revoke", "send"], ["skill", "grant", "send"]]
    commands += [["conversations", "delete", dice.choice("ab")], ["conversations", "rename", "a", f"Named {number}"]]
    commands += [["--cid", f"own{number % 2}", "-p", f"write_file path=same.txt content={number}"]]
    commands += [["schedule", "add", "0 8 1 1 *", f"echo text={number}", "--yes"], ["schedule", "pause", "1"]]
    commands += [["approvals", "answer", question["id"], "no"] for question in world.http("/approvals")]
    world.neo(*dice.choice(commands), check=False)


def is_as_after_a_fresh_load(tab, fresh):
    for _ in range(DEADLINE // 100):
        route = tab.page.evaluate("location.hash")
        if fresh.page.evaluate("location.hash") != route:
            fresh.go(route[2:]).page.reload()
        shown, loaded = tab.page.evaluate(SHOWN), fresh.page.evaluate(SHOWN)
        if shown == loaded and "cannot be reached" not in str(shown):
            return
        fresh.frames()
    assert shown == loaded


@pytest.mark.parametrize("seed", [1, 2])
def test_each_tab_shows_what_a_fresh_load_shows(world, open_tab, seed):
    dice = random.Random(seed)
    world.sender()
    tabs = [open_tab("c/a"), open_tab("c/a")]
    for number in range(1, 81):
        if number % 20 == 10:
            world.stop(dice.choice([signal.SIGTERM, signal.SIGKILL]))
            world.neo("--cid", "own0", "-p", f"echo text={number}")
            dice.choice(tabs).go(dice.choice(ROUTES))
            world.serve()
        elif dice.random() < 0.25:
            in_a_terminal(dice, world, number)
        else:
            in_a_tab(dice, dice.choice(tabs), number)
        if number % 8 == 0:
            for tab in tabs:
                fresh = open_tab(tab.page.evaluate("location.hash")[2:])
                expect(fresh("nav .list > *").first).to_be_attached()
                is_as_after_a_fresh_load(tab, fresh)
                fresh.page.close()
    assert len(world.http("/tasks")) > 10, "the actions did something"
