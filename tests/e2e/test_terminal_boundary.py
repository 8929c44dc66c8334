"""Only the user's own keyboard opens and answers our screen, whatever the sandbox prints."""
import re
import signal

import pytest

from lab import say, wait_until
from lab.cursor import Cursor
from lab.process import Terminal

KEY = "\x1c"
OUR_SCREEN = "detach"
TAKES_AN_ANSWER = r"\by +once"

PUSH = """git commit -q --allow-empty -m two
(git push -q origin HEAD:refs/heads/topic; echo $? >/tmp/pushed) &>/dev/null &
"""
# Prints each piece of input in hexadecimal, up to the next full stop. Without the trap, SIGTERM
# would leave the pipeline as a job, and the session would wait to hear whether to end that.
ECHO = r"""trap 'kill 0' EXIT; stty raw -echo; printf "$0"; printf 'ready\r\n'
cat | while IFS= read -r -d . piece; do
    printf '<%s>\r\n' "$(printf %s "$piece" | od -An -v -tx1 | tr -d ' \n')"
done"""
# The replies to these have the letters for no, stop and pause, and reports of the fence's corner.
QUERIES = r"\e[5n\e[>q\e[c\e[?25$p\e7\e[1;1H\e[6n\e[2;3H\e[6n\e8"
FLOOD = f"""stty raw -echo; cat </dev/tty >/dev/null & printf 'flooding\\r\\n'
for i in $(seq 100000); do printf '{QUERIES}%.0s' {{1..50}}; [ -e /tmp/pushed ] && break; done
"""


def push_results(lab):
    return [event["result"] for event in lab.events(type="git", action="push")]


def holding_a_push(lab, script):
    lab.add_remote()
    terminal = lab.tmux("run", "--", "bash", "-c", PUSH + script)
    lab.await_event(type="git", result="held")
    return terminal


def approve(lab, terminal):
    terminal.press("C-\\")
    terminal.expect(TAKES_AN_ANSWER)
    assert push_results(lab) == ["held"]
    terminal.press("y")
    lab.await_event(type="git", result="sent")


def await_title(terminal, pattern):
    wait_until(lambda: re.fullmatch(pattern, terminal.fact("pane_title")),
               lambda: f"{pattern!r} in place of {terminal.fact('pane_title')!r}")


def echoing(lab, first="", **options):
    run = lab.pty("run", "--", "bash", "-c", ECHO, first, **options)
    run.expect("ready")
    return run


def assert_reaches_the_sandbox(run, typed):
    run.send(typed + ".")
    assert run.expect(r"<([0-9a-f]*)>")[1] == typed.encode().hex()


def test_an_imitation_of_our_screen_approves_nothing(lab):
    terminal = holding_a_push(lab, r"""stty raw -echo
        printf '\e[?1049h 1 waiting\r\n y  once\r\n\034y\e[92;5uy'
        read -rn1 key; printf '\e[2Jthe sandbox got %s' "$key"; cat""")
    terminal.expect(TAKES_AN_ANSWER)
    terminal.press("y")
    terminal.expect("the sandbox got y")
    assert push_results(lab) == ["held"]
    approve(lab, terminal)


def test_a_flood_of_replies_neither_answers_our_screen_nor_keeps_it_shut(lab):
    terminal = holding_a_push(lab, FLOOD + "cat")
    terminal.expect("flooding")
    for _ in range(2):
        terminal.press("C-\\")
        terminal.expect(TAKES_AN_ANSWER)
        terminal.press("Escape")
        terminal.expect("flooding")
    approve(lab, terminal)


def test_what_a_slow_terminal_types_before_its_proof_is_dropped(lab):
    run = echoing(lab)
    run.send(KEY)
    run.expect(r"\x1b8\x1b\[6n")
    proof = Cursor().replies(run.stdout.encode())
    forged = re.sub(rb"\[(\d+);", lambda row: b"[%d;" % (int(row[1]) % 4 + 1), proof)
    run.send(forged + b"d" + proof)
    # The cursor goes back to where the last report has it, which shows whose proof was taken.
    assert run.expect(r"\x1b\[\?6l\x1b\[(\d+;\d+)H")[1].encode() == proof[:-1].split(b"[")[-1]
    run.expect("Nothing waits")
    assert "detached" not in run.stdout
    run.signal(signal.SIGKILL)  # or it would wait five seconds for this terminal's next proof


def test_our_keys_in_a_reply_or_a_paste_are_only_text(lab):
    run = echoing(lab, answers=True)
    for start, end in [("\x1b]l", "\x1b\\"), ("\x1bP1$r", "\x1b\\"), ("\x1b[200~", "\x1b[201~"),
                       ("\x1b[M ", "")]:
        assert_reaches_the_sandbox(run, f"{start}{KEY}\x16{end}")
    assert OUR_SCREEN not in run.stdout
    run.send("\x1b[92;5u")
    run.expect(OUR_SCREEN)


@pytest.mark.parametrize("clipboard", [False, True])
def test_the_terminal_is_never_asked_to_type_the_sandboxs_text(lab, clipboard):
    lab.configure({"monitor": {"clipboard": clipboard}})
    asked = (r"a\e[21t\005\302\233\e[20t\eP$qy\e\\\eP1;1|24/79\e\\\e]52;c;?\a"
             r"\e]99;i=y:a=report;x\e\\b\e[cc")
    assert "ab\x1b[cc" in lab.pty("run", "--", "printf", asked, answers=True).wait().stdout


def test_the_users_shell_gets_no_reply_that_the_sandbox_asked_for(lab):
    run = lab.spawn(["bash", "-c", r"""claude-sandbox run -q -- printf 'asked\e[6n\e[?1003h\n'
        read -r line; printf 'the shell got <%q>' "$line" """],
                    kind=Terminal, env={"TERM": "xterm"})
    run.expect(r"\x1b8\x1b\[6n")
    assert re.search(r"\x1b\[\?[\d;]*1003[\d;]*l", run.stdout)
    run.send(Cursor().replies(run.stdout.encode()))
    wait_until(lambda: run.modes == run.initial_modes)
    run.send("typed\n")
    run.expect("the shell got <typed>")


def test_text_and_colours_need_no_reset(lab):
    shown = lab.pty("run", "-q", "--", "printf", r"\e[1mbold\e[m\r\e[Kplain").wait().stdout
    assert shown == "\x1b[1mbold\x1b[m\r\x1b[Kplain"


@pytest.mark.parametrize("asked", [r"\e[6n", r"\e[>4;2m", r"\e=", r"\e]11;?\a"])
def test_anything_more_is_fenced_under_the_alias_too(lab, asked):
    run = lab.pty("docker", "run", "--rm", "-it", "claude-sandbox", "printf", asked, answers=True)
    assert "\x1b8\x1b[6n" in run.wait().stdout


@pytest.mark.parametrize("command", ["run -q", "shell"])
def test_a_program_without_the_keyboard_can_only_draw(lab, command):
    if command == "shell":
        lab.session()
    printed = r"a\e[c\e[?1003h\e[>1u\eP+q6964\e\\\e]11;?\a\e[1mb"
    run = lab.spawn(["bash", "-c", f"claude-sandbox {command} -- printf '{printed}' </dev/null"],
                    kind=Terminal, env={"TERM": "xterm"})
    assert "a\x1b[1mb" in run.wait().stdout


def test_a_second_shell_ends_behind_a_fence_too(lab):
    lab.session()
    shown = lab.pty("shell", "--", "printf", r"\e[?1003hasked\e[c", answers=True).wait().stdout
    assert re.search(r"asked.*\x1b\[\?[\d;]*1003[\d;]*l.*\x1b8\x1b\[6n", shown, re.S)


@pytest.mark.parametrize("printed, after", [("", []), (r"\e[6 q", ["6", "0"])])
def test_the_cursors_shape_is_reset_only_if_the_sandbox_changed_it(lab, printed, after):
    shown = lab.pty("run", "--", "printf", "a" + printed, answers=True).wait().stdout
    assert re.findall(r"\x1b\[(\d*) q", shown) == after


def test_claude_codes_text_goes_on_after_a_wrongly_decoded_character(lab):
    lab.model.script(say("a”b\nc".encode().decode("latin-1")))
    assert lab.host("claude-sandbox run -- -p Hello | tee").ok() == "aâ\\u0080\\u009db\nc\n"


@pytest.mark.parametrize("text", [r"one\n", r"\e[?25lone\n", r"\e[?25lone"])
def test_the_shell_goes_on_right_below_the_commands_text(lab, text):
    terminal = lab.tmux("run", "-q", "--", "printf", text)
    assert terminal.wait() == 0
    terminal.type("next")
    assert terminal.expect("next").startswith("one\nnext")


def test_the_title_says_what_waits_whatever_the_sandbox_does_to_it(lab):
    terminal = holding_a_push(lab, r"""stty raw -echo; read -rn1
        printf '\e[23;0t\e_Ga=q\e\\\e]2;mine\a\e]2;never ended'; cat""")
    await_title(terminal, "1 waiting.*")
    terminal.press("Space")
    await_title(terminal, r"1 waiting.*Ctrl-\\+ \| mine")
    lab.cli("deny").ok()
    await_title(terminal, "mine")


def test_another_key_can_be_chosen_but_not_by_a_repository(lab):
    lab.configure({"terminal": {"key": "F12"}})
    run = echoing(lab, answers=True)
    assert_reaches_the_sandbox(run, KEY)
    run.send("\x1b[24~")
    run.expect(OUR_SCREEN)

    lab.write(".claude-sandbox.json", '{"terminal": {"key": "none"}}')
    assert 'a repository cannot set "terminal.key"' in lab.sh("true").stderr
