"""The product's emulator, spoken to as the supervisor does, and tmux to compare it with."""
import os
import re
import select
import socket
import struct
import tty
from pathlib import Path

from .process import TIMEOUT, wait_until

OUTPUT, UNSEEN_OUTPUT, SIZE, MARK, REQUEST, DONE, REPLY, MODES, PICTURE_PART = range(1, 10)
WHOLE, SINCE_MARK, TRANSCRIPT = range(3)
HEADER = struct.Struct(">HHI")

FLAGS = """cursor_x cursor_y cursor_flag insert_flag keypad_cursor_flag keypad_flag wrap_flag
           origin_flag mouse_standard_flag mouse_button_flag mouse_all_flag mouse_sgr_flag
           mouse_utf8_flag scroll_region_upper scroll_region_lower alternate_on
           pane_title""".split()
APART = "|~|"


class Emulator:
    def __init__(self, lab, rows, columns):
        self._socket, theirs = socket.socketpair()
        self._socket.settimeout(TIMEOUT)
        with theirs:
            self.process = lab.spawn([lab.binary, "screen"], stdin=theirs)
        self._answers = self._socket.makefile("rb")
        self.resize(rows, columns)

    def feed(self, output, unseen=False):
        """Returns the replies."""
        return self._ask(UNSEEN_OUTPUT if unseen else OUTPUT, output, REPLY)

    def resize(self, rows, columns):
        self._ask(SIZE, struct.pack(">HH", rows, columns))

    def mark(self):
        self._ask(MARK, b"")

    def picture(self, kind=WHOLE):
        return self._ask(REQUEST, bytes([kind]), PICTURE_PART)

    def close(self):
        self._answers.close()
        self._socket.close()
        self.process.wait().ok()
        self.process.close()

    def _ask(self, kind, payload, wanted=None):
        self._socket.sendall(HEADER.pack(kind, 0, len(payload)) + payload)
        answer = b""
        while kind != DONE:
            kind, _, length = HEADER.unpack(self._answers.read(HEADER.size))
            payload = self._answers.read(length)
            answer += payload if kind == wanted else b""
        return answer


class Unwatched:
    """A program on a terminal for which only the emulator answers. `output` is its recording."""

    def __init__(self, lab, terminal):
        self.terminal, self.emulator, self.output = terminal, Emulator(lab, 24, 80), b""

    def expect(self, pattern):
        def look():
            news = self.terminal.stdout.encode(errors="surrogateescape")[len(self.output):]
            self.output += news
            self.terminal.send(self.emulator.feed(news, unseen=True))
            return re.search(pattern, self.text())
        wait_until(look, lambda: f"{pattern!r} on the screen:\n{self.text()}")

    def text(self):
        return re.sub(r"\x1b(\[[\d;:]*m|\]8;.*?\x1b\\)", "",
                      self.emulator.picture(TRANSCRIPT).decode())


def restyle(style, parameters):
    """Follows one SGR of those that capture-pane writes."""
    codes = parameters.split(";")
    while codes:
        code = codes.pop(0)
        if code in ("38", "48", "58"):
            count = 2 if codes[0] == "5" else 4
            style[code[0]], codes = ";".join([code, *codes[:count]]), codes[count:]
        elif code == "0":
            style.clear()
        elif code in ("39", "49", "59"):
            style.pop(code[0], None)
        elif re.fullmatch(r"[39]\d|4\d|10\d", code):
            style["3" if code[0] in "39" else "4"] = code
        else:
            style["+" + code] = code


def styled_lines(capture):
    """Each line with its styles spelt out in one way, and without its blank end."""
    style, lines = {}, []
    for line in capture.split("\n")[:-1]:
        text, shown = "", ""
        for parameters, run in re.findall(r"\x1b\[([\d;:]*)m|([^\x1b]+)", line):
            if not run:
                restyle(style, parameters)
                continue
            name = " ".join(sorted(style.values()))
            text += run if name == shown else f"<{name}>{run}"
            shown = name
        lines.append(re.sub(r"(<[\d;: ]*>| )*$", "", text))
    return lines


class Pane:
    """A tmux window in which nothing runs. The test writes to its terminal."""

    def __init__(self, server, name, rows, columns):
        self._server, self._name = server, name
        pid, path = server.run("new-session", "-dP", "-F", "#{pane_pid} #{pane_tty}", "-s", name,
                               "-x", columns, "-y", rows, "sleep", "600").split()
        # Until then tmux's child may still write back the modes that it read before ours.
        wait_until(lambda: Path(f"/proc/{pid}/comm").read_text() == "sleep\n")
        self._terminal = os.open(path, os.O_RDWR | os.O_NOCTTY)
        tty.setraw(self._terminal)

    def play(self, output):
        """The output ends between two sequences. Returns what tmux replied to it."""
        with open(self._terminal, "wb", closefd=False) as terminal:
            terminal.write(output + b"\033[5n")
        replies = b""
        while not replies.endswith(b"\033[0n"):
            assert select.select([self._terminal], [], [], TIMEOUT)[0], "tmux does not answer"
            replies += os.read(self._terminal, 4096)
        return replies[:-len(b"\033[0n")]

    def resize(self, rows, columns):
        self._server.run("resize-window", "-t", self._name, "-x", columns, "-y", rows)

    def look(self):
        """The lines with the scrollback, the same with wrapped ones joined, and the modes."""
        capture = ["capture-pane", "-t", self._name, "-p", "-S", "-"]
        formats = APART.join(["", *(f"#{{{flag}}}" for flag in FLAGS), ""])
        lines, *flags, joined = self._server.run(
            *capture, "-e", ";", "display-message", "-t", self._name, "-p", formats, ";",
            *capture, "-J").split(APART)
        return {"lines": styled_lines(lines), **dict(zip(FLAGS, flags)),
                "joined": [line.rstrip() for line in joined.strip("\n").split("\n")]}

    def close(self):
        os.close(self._terminal)


class TmuxServer:
    def __init__(self, lab):
        self._lab, self._panes = lab, []
        settings = lab.write(lab.folder / "tmux.conf", "set -g history-limit 50000\n"
                             "set -g status off\nset -g exit-empty off\n")
        self._command = ["tmux", "-u", "-f", settings, "-S", lab.mkdir(lab.folder / "tmux") / "s"]

    def run(self, *words):
        process = self._lab.spawn([*self._command, *words])
        output = process.wait().ok()
        process.close()
        return output

    def pane(self, rows, columns):
        self._panes.append(Pane(self, f"pane{len(self._panes)}x", rows, columns))
        return self._panes[-1]

    def close(self):
        self.run("kill-server")
        for pane in self._panes:
            pane.close()
