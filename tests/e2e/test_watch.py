"""The screen for all sessions, and the list of questions that it shares with our own screen."""
import contextlib
import fcntl
import json
import os
import re
import signal
import socket
from pathlib import Path

import pytest

from lab import wait_until
from lab.sides import await_file, await_hold, stopped, text_of
from lab.tmux import Tmux
from test_steering import fetch, serve_inside

READY = r"(?m)^ n no "  # a key is shown only while it would be taken


@pytest.fixture
def asking(lab):
    """A lab whose sandboxes ask although they have no terminal."""
    lab.configure({"git": {"wait_unattended": True}})
    return lab


def watch(lab, **env):
    return lab.tmux("watch", env=env, size=(80, 24))


def waiting(lab):
    return sum(session["waiting"] for session in json.loads(lab.cli("ps", "--json").ok()))


def ask_for(lab, session, *names):
    for name in names:
        lab.serve(name, lambda request: "served")
        assert session.sh(f"curl -sS https://{name}").status != 0


def opened(lab):
    return [(event["rule"], event["access"])
            for event in lab.events(type="session", action="allow")]


def test_without_a_terminal_it_names_the_list_for_scripts(lab):
    result = lab.cli("watch")
    assert result.status == 125 and "ps --json" in result.stderr and not result.stdout


@pytest.mark.parametrize("env", [{"TERM": "vt100", "LANG": "C"}, {"TERM": "no-such-terminal"},
                                 {"TERM": None}])
def test_any_terminal_gets_a_screen_and_its_modes_back(lab, env):
    terminal = lab.pty("watch", env=env)
    terminal.expect("No session is live")
    terminal.signal(signal.SIGTERM)
    assert terminal.wait().status == 143 and terminal.modes == terminal.initial_modes
    assert terminal.stdout.endswith("\x1b[?1049l") and terminal.stdout.isascii()


def test_sessions_come_show_their_work_and_stay_when_they_end(lab):
    screen = watch(lab)
    screen.expect("No session is live")
    first = lab.session("--name", "first-" + lab.folder.name, "--memory", "512m")
    screen.expect(r"first-\S+ +(running|detached|attached) .* \d+% +[\d.]+ [KM]B")
    screen.expect(r"memory [\d.]+ [KM]B of 512 MB")
    second = lab.session("--name", "second-" + lab.folder.name)
    screen.expect("2 live")

    screen.set_size(20, 5)
    screen.expect("Too small")
    screen.set_size(80, 24)
    with stopped(first):
        screen.expect(r"first-\S+ +suspended")
        screen.press("Down")
        screen.expect(r"▸ \w{4} second")
    second.begin("kill -9 $PPID")
    assert second.wait().status == 137
    screen.expect(r"second-\S+ +exit 137")
    screen.press("c")
    screen.expect(r"1 live *\n.*\n ▸ \w{4} first")

    screen.press("z")
    screen.expect("The sandbox is paused(?s:.*)z resume")
    assert lab.inspect()["State"]["Paused"]
    screen.press("z")
    screen.expect("The sandbox runs again")
    screen.press("x")
    screen.expect("y stop it")
    screen.press("n")
    screen.expect("1 live")
    assert first.sh("true").status == 0
    screen.press("x")
    screen.expect("y stop it")
    screen.press("y")
    assert first.wait().status == 143
    screen.expect(r"first-\S+ +exit 143")
    screen.press("q")
    assert screen.wait() == 0


def test_a_session_whose_supervisor_was_killed_does_not_pass_for_finished(lab):
    session = lab.session()
    screen = watch(lab)
    screen.expect("1 live")
    session.signal(signal.SIGKILL)
    screen.expect(r"ended .*\n +its log has no end")


def test_twenty_sessions_that_never_answer_leave_the_keys_alive(lab):
    with contextlib.ExitStack() as held:
        for number in range(20):
            folder = lab.mkdir(lab.state / f"run/20260101-000000-{number:04}")
            lock = os.open(folder, os.O_RDONLY)
            held.callback(os.close, lock)
            fcntl.flock(lock, fcntl.LOCK_EX)
            control = held.enter_context(socket.socket(socket.AF_UNIX))
            control.bind(f"/proc/self/fd/{lock}/control")
            control.listen()
            os.chown(folder / "control", lab.uid, lab.gid)
        screen = watch(lab)
        screen.expect(r"▸ 0000 +no-answer(?s:.*)sessions 1-7 of 20")
        screen.press(*["Down"] * 19)
        screen.expect(r"▸ 0019 +no-answer(?s:.*)sessions 14-20 of 20")
        screen.press("z")
        screen.expect("Asking the session to pause")
        screen.press("q")
        assert screen.wait(timeout=30) == 0  # the call would take 45 s to fail


def test_a_hang_up_ends_it_even_under_nohup(lab):
    screen = Tmux(lab, ["sh", "-c", 'trap "" HUP; echo $$ >pid; exec claude-sandbox watch'],
                  lab.mkdir(lab.folder / "tmux"))
    try:
        screen.expect("No session is live")
    finally:
        screen.close()
    command_line = Path("/proc", (lab.repo / "pid").read_text().strip(), "cmdline")
    wait_until(lambda: not text_of(command_line))


def test_a_host_is_opened_for_reading_unless_writing_is_turned_on(asking):
    session = asking.session()
    ask_for(asking, session, "one.example", "two.example", "three.example")
    screen = watch(asking)
    assert re.search(r"asked by +.*curl .*one\.example", screen.expect(READY))
    screen.press("s")
    screen.expect(r"▸ host .*two\.example(?s:.*)\n w writing +off")
    screen.press("w")
    screen.expect("writing +ON")
    screen.press("s")
    screen.expect(r"▸ host .*three\.example(?s:.*)\n w writing +off")
    screen.press("n")
    screen.expect("Refused: .*three")
    assert opened(asking) == [("one.example", "read"), ("two.example", "allow")]
    assert session.sh("curl -sS https://one.example").ok() == "served"
    assert waiting(asking) == 0


def test_only_a_key_that_was_meant_for_a_question_answers_it(asking):
    session = asking.session()
    ask_for(asking, session, "one.example", "two.example")
    screen = watch(asking)
    for send in [lambda: screen.paste("s"), lambda: screen.paste("s\x1b[201~s"),
                 lambda: screen.paste("yes", bracketed=False),
                 lambda: screen.type("\x1b[0;1y\x1b]11;s\x07\x1bP1$rs\x1b\\\x1b[Msss\x1bs")]:
        screen.expect(READY)
        send()
        # Keys are taken in order, so once this one has shown its effect, all have been.
        screen.press("Right")
        screen.expect(r"▸ host .*two\.example")
        screen.press("Left")
        screen.expect(r"▸ host .*one\.example")
    assert waiting(asking) == 2 and not opened(asking)

    # A key that is held down, until well after the second question has taken the first's place.
    screen.expect(READY)
    screen.hold("s", repeats=50)
    screen.expect(r"▸ host .*two\.example(?s:.*)\n n no ")
    assert waiting(asking) == 1 and opened(asking) == [("one.example", "read")]


def test_a_long_diff_is_read_whole_with_nothing_hidden_in_it(asking):
    session = asking.session()
    session.sh(r"""{ seq -f 'line %g' 200; printf 'a\033[2Jb\342\200\256c\342\200\213d\n'
                     printf 'x%.0s' {1..200}; echo ' the end'; } >/tmp/whole
                   mv /tmp/whole .envrc""").ok()
    await_hold(asking, ".envrc")
    screen = watch(asking)
    screen.expect(READY)
    screen.press("Enter")
    screen.expect(r"\+line 5\b(?s:.*)Space for more")
    screen.press("End")
    shown = screen.expect("↪ x+ the end")
    assert r"a\x1b[2Jb\u202ec\u200bd" in shown
    screen.expect(READY)
    assert text_of(asking.repo / ".envrc") is None
    screen.press("y")
    screen.expect("Allowed once")
    assert text_of(asking.repo / ".envrc").startswith("line 1\n")


def test_ports_are_offered_and_opened_both_ways(lab):
    site = lab.serve("local.example", lambda request: "the host's", address="127.0.0.1", port=0)
    session = lab.session()
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    serve_inside(session, port)
    screen = watch(lab)
    screen.expect("o ports")
    screen.press("o")
    assert screen.expect(f"Enter publish {port}").count("not published") == 1
    screen.press("Enter")
    url = re.search(r"(http://\S+) leads to", screen.expect("leads to"))[1]
    assert fetch(url) == b"# A project\n"
    screen.type(str(site.port))
    screen.expect(f"h let it reach this machine's {site.port}")
    screen.press("h")
    screen.expect(f"it can reach: {site.port}")
    assert session.sh(f"curl -sS http://localhost:{site.port}").ok() == "the host's"


def test_the_diff_goes_to_the_users_pager_escaped(lab):
    session = lab.session()
    session.sh(r"printf 'new\033]52;c;eA==\a\n' >notes.txt").ok()
    await_file(lab.repo / "notes.txt", "new\x1b]52;c;eA==\a\n")
    screen = watch(lab, PAGER="sed s/^/paged:/")
    screen.expect("d diff")
    screen.press("d")
    assert r"paged:+new\x1b]52;c;eA==\x07" in screen.expect("Press Enter")
    screen.press("Enter")
    screen.expect("1 live")
    wait_until(lambda: screen.fact("alternate_on") == "1")


@pytest.mark.parametrize("pager", [None, "cat"])
def test_no_program_of_the_workspace_is_taken_for_the_pager(lab, pager):
    shared = lab.mkdir(lab.folder / "shared")
    session = lab.session("-v", f"{shared}:/shared")
    session.sh("echo new >notes.txt").ok()
    await_file(lab.repo / "notes.txt", "new\n")
    for folder in lab.repo, lab.repo / ".venv/bin", shared:
        for name in "less", "more", "cat":
            lab.write(folder / name, "#!/bin/sh\necho planted\n", 0o755)
    screen = Tmux(lab, ["env", f"PATH=.:{lab.repo}/.venv/bin:{shared}:/usr/bin", str(lab.binary),
                        "watch"], lab.mkdir(lab.folder / "tmux"), env={"PAGER": pager})
    try:
        screen.expect(r"\d+ [KM]B")
        screen.press("d")
        assert "planted" not in screen.expect(r"\+new|planted")
    finally:
        screen.close()


def test_a_push_is_answered(asking):
    asking.add_remote()
    session = asking.session()
    session.begin("git checkout -qb topic && git commit -qm Work --allow-empty && "
                  "git push origin topic")
    screen = watch(asking)
    assert re.search(r"▸ push .*acme/project(?s:.*)topic: new.*\n.* Work\n", screen.expect(READY))
    screen.press("y")
    screen.expect("Allowed once")
    session.result().ok()
    assert asking.github.git("acme/project", "log", "-1", "--format=%s", "topic") == "Work"


def test_typing_does_not_resume_a_paused_sandbox(lab):
    lab.session()
    lab.cli("pause").ok()
    screen = watch(lab)
    screen.expect("z resume")
    screen.hold("e", "z", repeats=3)
    screen.press("x")
    screen.expect("y stop it")
    assert lab.inspect()["State"]["Paused"] and len(lab.events(action="pause")) == 1
