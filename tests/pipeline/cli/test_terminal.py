import io

import pytest

from wgan.pipeline.cli import terminal
from wgan.runtime.events import Event

EVENTS = [
    Event(kind="started", step="Trainer"),
    Event(kind="progress", text="loss 3", done=1000, total=4000, seconds=61),
    Event(kind="warning", text="[red] is a label."),
    Event(kind="finished", step="Trainer", seconds=2),
]
PROGRESS = "1,000/4,000, 0:01:01 left  loss 3"
HIDE_CURSOR, SHOW_CURSOR = "\x1b[?25l", "\x1b[?25h"


class Screen(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture(autouse=True)
def ordinary_environment(monkeypatch):
    for name in ("FORCE_COLOR", "TTY_COMPATIBLE", "TTY_INTERACTIVE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "120")


def shown(stream):
    display = terminal.Display(stream)
    for event in EVENTS:
        display(event)
    display.remove_bar()
    return stream.getvalue()


@pytest.mark.parametrize(("seconds", "progress"), [(3600, []), (0, [f"  {PROGRESS}"])])
def test_a_log_gets_plain_lines_and_progress_only_now_and_then(monkeypatch, seconds, progress):
    monkeypatch.setattr(terminal, "PLAIN_PROGRESS_SECONDS", seconds)
    assert shown(io.StringIO()).splitlines() == [
        *progress,
        "  Warning: [red] is a label.",
        "Trainer              2.0 s",
    ]


def test_a_screen_gets_a_bar_and_then_its_cursor_back():
    text = shown(Screen())
    assert PROGRESS in text
    assert "Warning: [red] is a label." in text
    assert text.rindex(SHOW_CURSOR) > text.rindex(HIDE_CURSOR)
