"""Sessions that outlive their terminal: `run -d`, a hang-up, `attach`, and the idle rule."""
import contextlib
import json
import os
import re
import signal
import socket
import threading
from pathlib import Path

import pytest

from lab import Response, bash, say, wait_until
from lab.disks import tmpfs
from lab.process import Terminal, is_alive, kill_and_wait
from lab.remote_engine import RemoteEngine
from lab.stand_in import Relay, StalledEngine

UNTIL_GO = "until [ -e go ]; do sleep 0.05; done"
DETACHED = 121


def start(lab, script, *flags, **options):
    """In the background, with no terminal. Returns the session's id."""
    return lab.cli("run", "-d", *flags, "--", "bash", "-c", script, **options).ok().strip()


def await_end(lab):
    event = lab.await_event(type="session", action="end")
    wait_until(lambda: not lab.supervisors())
    return event


def is_attached(lab):
    return json.loads(lab.cli("ps", "--json").ok())[0]["attached"]


def test_attach_gives_the_output_so_far_then_the_rest_and_the_status(lab):
    session = start(lab, f"echo early; echo trouble >&2; >begun; {UNTIL_GO}; echo late; exit 7")
    assert session == lab.sessions()[-1]
    wait_until((lab.repo / "begun").exists)
    assert re.search(rf"{session} +detached", lab.cli("ps").ok())

    attach = lab.start("attach")
    attach.expect("early")
    assert is_attached(lab)
    lab.write("go", "")
    result = attach.wait()
    assert (result.status, result.stdout) == (7, "early\nlate\n")
    assert result.stderr.startswith("trouble\n") and "session ended with status 7" in result.stderr
    assert [event["action"] for event in lab.events(type="session")] == \
        ["start", "ready", "detach", "attach", "end"]


def test_a_job_that_ended_in_the_night_can_still_be_read(lab):
    data = os.urandom(3 << 20)
    session = start(lab, "cat; exit 3", "--name", "nightly", input=data)
    await_end(lab)
    lab.session("--name", "another", cwd=lab.make_repo(lab.home / "other"))
    for wanted in ([], ["nightly"], [session[-4:]]):
        result = lab.cli("attach", *wanted)
        assert result.status == 3 and result.stdout.encode(errors="surrogateescape") == data
        assert "session ended with status 3" in result.stderr

    assert data[:64] not in b"".join(path.read_bytes() for path in lab.log_dir(session).iterdir())
    lab.cli("prune", "--older-than", "0").ok()
    assert os.listdir(lab.state / "output") == []


def test_claude_code_answers_a_prompt_in_the_background(lab):
    lab.model.script(bash("touch made"), say("All done."))
    lab.cli("run", "-d", "--", "-p", "Make a file").ok()
    assert lab.cli("attach").ok() == "All done.\n" and (lab.repo / "made").exists()


def test_claude_codes_screen_can_start_in_the_background(lab):
    lab.model.script(say("Good morning."))
    lab.cli("run", "-d", env={"TERM": "xterm-256color"}).ok()
    terminal = lab.tmux("attach")
    terminal.expect("bypass permissions on")
    terminal.type("Hello")
    terminal.expect("Hello")
    terminal.press("Enter")
    terminal.expect("Good morning.")


def test_a_launch_that_fails_says_why_and_leaves_nothing(lab):
    result = lab.cli("run", "-d", "--image", "no-such-image:1", "--", "true")
    assert (result.status, result.stdout) == (125, "") and "no-such-image" in result.stderr
    lab.assert_nothing_left()


def test_a_pipe_that_takes_the_id_is_not_held_open(lab):
    assert lab.host("claude-sandbox run -d -- sleep 1000 2>&1 | tail -1").ok().strip() == \
        lab.sessions()[-1]


def test_nor_is_another_descriptor_of_the_callers(lab):
    lab.host("flock ~/lock claude-sandbox run -d -- sleep 1000 && flock -n ~/lock true").ok()


def test_it_needs_neither_its_standard_descriptors_nor_its_folder(lab):
    lab.host(f"""mkdir ~/gone && cd ~/gone && claude-sandbox run -d ~/project -- \
        bash -c '{UNTIL_GO}; touch made; echo result; exit 3' <&- >&- 2>&- && rmdir ~/gone""").ok()
    lab.write("go", "")
    result = lab.cli("attach")
    assert (result.status, result.stdout) == (3, "result\n") and (lab.repo / "made").exists()


@pytest.mark.parametrize("command", ["run -- sleep 1000", "attach", "watch", "shell"])
def test_a_job_that_waits_for_the_terminal_can_be_killed(lab, command):
    start(lab, "sleep 1000")
    shell = lab.spawn(["bash", "--norc"], kind=Terminal, env={"TERM": "xterm"})
    shell.send(f"set -b; claude-sandbox {command} &\n")
    job = int(shell.expect(r"\[1\] (\d+)\r")[1])
    shell.expect("Stopped")
    shell.send("kill %1\n")
    wait_until(lambda: not is_alive(job))
    shell.signal(signal.SIGHUP)  # it ignores SIGTERM, and `exit` if it has yet to reap the job
    assert not is_attached(lab)


def test_a_hang_up_detaches_and_the_screen_comes_back(lab):
    first = lab.tmux("run", "--", "bash", "--norc")
    first.expect(r"\$ ")
    first.type(f"echo before-$((1+1)); {UNTIL_GO}; echo unseen-$((2+2)); touch done\n")
    first.expect("before-2")
    first.close()
    assert lab.await_event(type="session", action="detach")["reason"] == "its terminal hung up"
    lab.write("go", "")
    wait_until((lab.repo / "done").exists)

    second = lab.tmux("attach")
    second.expect(r"before-2\nunseen-4\n.*\$")
    second.type("stty size; exit 5\n")
    second.expect("40 120")
    assert second.wait() == 5
    second.expect("session ended with status 5")
    assert os.listdir(lab.state / "output") == []


def test_the_last_screen_outlasts_the_session(lab):
    terminal = lab.tmux("run", "--", "bash", "-c", f"echo begun; {UNTIL_GO}; echo result; exit 6")
    terminal.expect("begun")
    terminal.close()
    lab.await_event(type="session", action="detach")
    lab.write("go", "")
    await_end(lab)
    result = lab.cli("attach")
    assert result.status == 6 and re.search(r"begun.*\n.*result", result.stdout)


def test_so_does_one_whose_terminal_hangs_up_before_it_has_taken_it(lab):
    terminal = lab.tmux("run", "--", "bash", "-c", f"echo begun; {UNTIL_GO}; echo result; exit 6")
    terminal.expect("begun")
    with open(f"/proc/{lab.supervisors()[0]}/stat") as facts:
        client = int(facts.read().rpartition(") ")[2].split()[1])
    os.kill(client, signal.SIGSTOP)
    lab.write("go", "")
    lab.await_event(type="session", action="end")
    terminal.close()
    wait_until(lambda: not is_alive(client))
    result = lab.cli("attach")
    assert result.status == 6 and "result" in result.stdout


@pytest.mark.parametrize("alive", [True, False])
def test_and_one_whose_ssh_connection_has_died_unnoticed(lab, alive):
    run = lab.pty("run", "--", "bash", "-c", "echo result; exit 6", answers=alive,
                  env={"SSH_TTY": "/dev/pts/0"})
    assert run.wait().status == 6
    result = lab.cli("attach")
    assert (result.status, "result" in result.stdout) == ((125, False) if alive else (6, True))


def test_a_session_can_end_while_our_screen_is_open(lab):
    terminal = lab.tmux("run", "--", "bash", "-c", f"echo begun; {UNTIL_GO}; seq 1000; exit 6")
    terminal.expect("begun")
    terminal.press("C-\\")
    terminal.expect("Nothing waits")
    lab.write("go", "")
    assert terminal.wait() == 6
    assert re.findall(r"(?m)^\d+$", terminal.history()) == [str(n) for n in range(1, 1001)]
    assert not (lab.state / "output").exists()


def test_a_terminal_can_hang_up_while_our_screen_is_open(lab):
    terminal = lab.tmux("run", "--", "bash", "-c", f"echo begun; {UNTIL_GO}; echo result; exit 6")
    terminal.expect("begun")
    terminal.press("C-\\")
    terminal.expect("Nothing waits")
    terminal.close()
    lab.await_event(type="session", action="detach")
    lab.write("go", "")
    result = lab.cli("attach")
    assert result.status == 6 and "result" in result.stdout


@pytest.mark.parametrize("ended", [False, True], ids=["live", "ended"])
def test_a_job_with_no_terminal_leaves_no_mode_set_in_ours(lab, ended):
    start(lab, rf"printf '\e[?1003h\e[?25lready\n'; {UNTIL_GO}")
    if ended:
        lab.write("go", "")
        await_end(lab)
    terminal = lab.tmux("attach")
    terminal.expect("ready")
    lab.write("go", "")
    assert terminal.wait() == 0
    assert (terminal.fact("mouse_any_flag"), terminal.fact("cursor_flag")) == ("0", "1")


def test_a_screen_is_filtered_in_a_pipe_too(lab):
    script = rf"{UNTIL_GO}; printf 'a\e]52;c;eA==\ab'"
    lab.pty("run", "-d", "--", "bash", "-c", f"echo ready; {script}").wait().ok()
    attach = lab.start("attach")
    attach.expect("ready")
    lab.write("go", "")
    assert attach.wait().ok().endswith("ab")


def test_a_reader_of_an_ended_job_may_leave_early(lab):
    start(lab, "seq 1000000")
    await_end(lab)
    result = lab.host("claude-sandbox attach | head -1; exit ${PIPESTATUS[0]}")
    assert (result.status, result.stdout, result.stderr) == (141, "1\n", "")


def test_the_key_detaches_and_gives_the_shell_its_terminal_back(lab):
    run = lab.pty("run", "--", "bash", "-c", r"printf '\e[?1000;2004h\e[?25lready'; sleep 1000",
                  answers=True)
    run.expect("ready")
    run.send("\x1c")
    run.expect("detach")
    run.send("d")
    result = run.wait()
    assert result.status == DETACHED and f"attach {lab.sessions()[-1]}" in result.stdout
    assert run.modes == run.initial_modes and not is_attached(lab)
    assert result.stdout.rindex("\x1b[?25h") > result.stdout.rindex("\x1b[?25l")


def test_a_second_terminal_takes_over_even_from_one_that_is_stuck(lab):
    first = lab.pty("run", "--", "bash", "-c", "echo ready; read _; seq 300000; exec bash --norc")
    first.expect("ready")
    first.send("\n")
    lab.await_event(type="exec", argv=["seq", "300000"])
    first.signal(signal.SIGSTOP)

    second = lab.tmux("attach")
    second.expect(r"300000\n.*\$")
    first.signal(signal.SIGCONT)
    result = first.wait()
    assert result.status == DETACHED and "another terminal took over" in result.stdout
    second.type("exit 4\n")
    assert second.wait() == 4


def test_a_program_that_asks_its_terminal_gets_an_answer_while_detached(lab):
    script = r"stty -icanon -echo; printf 'ab\e[6n'; read -rd R at; echo ${at#*[} >answer"
    assert lab.pty("run", "-d", "--", "bash", "-c", script).wait().status == 0
    await_end(lab)
    assert (lab.repo / "answer").read_text() == "1;3\n"


@pytest.mark.parametrize("command", [["run", "--"], ["attach"]], ids=["run", "attach"])
def test_sigterm_reaches_the_command_from_either_client(lab, command):
    script = "trap 'exit 9' TERM; echo ready; while :; do sleep 0.05; done"
    if command == ["attach"]:
        start(lab, script)
    client = lab.pty(*command, *(["bash", "-c", script] if command[0] == "run" else []))
    client.expect("ready")
    client.signal(signal.SIGTERM)
    assert client.wait().status == 9 and client.modes == client.initial_modes


def test_ctrl_c_interrupts_a_job_that_has_no_terminal(lab):
    start(lab, "trap 'exit 8' INT; echo ready; while :; do sleep 0.05; done")
    attach = lab.pty("attach")
    attach.expect("ready")
    attach.send("\x03")
    assert attach.wait().status == 8


def test_killing_the_launcher_ends_the_session(lab):
    run = lab.pty("run", "--", "bash", "-c", "echo ready; touch made; sleep 1000")
    run.expect("ready")
    lab.await_event(type="exec", argv=["sleep", "1000"])
    (supervisor,) = lab.supervisors()
    run.signal(signal.SIGKILL)
    assert await_end(lab)["reason"] == "its launcher was killed"
    wait_until(lambda: not is_alive(supervisor))
    assert (lab.repo / "made").exists()
    lab.assert_nothing_left()


def test_but_a_client_that_only_looked_is_not_missed(lab):
    start(lab, f"seq 1000000; {UNTIL_GO}; exit 2")
    assert lab.host("claude-sandbox attach | head -1").ok() == "1\n"
    attach = lab.start("attach")
    attach.expect("1000000")
    attach.signal(signal.SIGKILL)
    wait_until(lambda: not is_attached(lab))
    lab.write("go", "")
    assert lab.cli("attach").status == 2


@pytest.mark.parametrize("background", [False, True])
def test_a_killed_supervisor_takes_the_sandbox_with_it(lab, background):
    script = "echo ready; sleep 1000"
    if background:
        start(lab, script)
    client = lab.pty("attach") if background else lab.pty("run", "--", "bash", "-c", script)
    client.expect("ready")
    kill_and_wait(lab.supervisors()[0])
    result = client.wait()
    assert result.status == (125 if background else 137) and "died" in result.stdout
    assert client.modes == client.initial_modes
    wait_until(lambda: not lab.containers())
    if background:
        again = lab.cli("attach")
        assert (again.status, again.stdout) == (125, "ready\n") and "died" in again.stderr


def test_one_that_is_killed_before_the_command_starts_is_named_too(lab):
    with StalledEngine(lab, "/containers/create") as engine:
        run = lab.start("run", "-d", "--", "true")
        wait_until(lambda: engine.stalled)
        (supervisor,) = Path(f"/proc/{run.pid}/task/{run.pid}/children").read_text().split()
        os.kill(int(supervisor), signal.SIGKILL)
        result = run.wait()
        engine.release(refuse=True)
    assert (result.status, result.stdout) == (137, "") and "died of SIGKILL" in result.stderr


def test_an_engine_that_goes_away_in_the_night_loses_neither_output_nor_work(lab):
    with Relay(lab):
        start(lab, "echo result; touch made; exec sleep 1000")
        lab.await_event(type="exec", argv=["sleep", "1000"])
        wait_until(lambda: next(lab.state.glob("output/*/frames")).stat().st_size)
    await_end(lab)
    result = lab.cli("attach")
    assert (result.status, result.stdout) == (125, "result\n") and "went away" in result.stderr
    assert (lab.repo / "made").exists()


def test_of_several_that_attach_at_once_one_stays(lab):
    start(lab, f"seq 200000; {UNTIL_GO}; exit 3")
    clients = [lab.start("attach") for _ in range(4)]
    wait_until(lambda: sum(client.running for client in clients) == 1)
    lab.write("go", "")
    assert sorted(client.wait().status for client in clients) == [3, *[DETACHED] * 3]


def test_attach_can_follow_run_at_once_over_a_slow_link(lab):
    """There the command starts a round trip after `run -d` has returned."""
    if not lab.remote:
        RemoteEngine(lab, "ssh", delay_ms=50)
    result = lab.host("claude-sandbox run -d -- echo result >/dev/null && claude-sandbox attach")
    assert result.ok() == "result\n"


def test_a_session_on_pipes_cannot_be_attached(lab):
    lab.session()
    result = lab.cli("attach")
    assert result.status == 125 and "run -d" in result.stderr


def test_jobs_wait_for_the_answer_of_whoever_attaches(lab):
    assert lab.pty("run", "-d", "--", "bash", "-c", "sleep 1234 & exit 4").wait().status == 0
    wait_until(lambda: "finishing" in lab.cli("ps").ok())
    attach = lab.pty("attach")
    attach.expect(r"sleep 1234[\s\S]*end them\?")
    attach.send("y\n")
    assert attach.wait().status == 4


@pytest.mark.parametrize("attaches", [False, True], ids=["run", "attach"])
def test_the_question_about_jobs_stands_below_the_commands_text(lab, attaches):
    job = rf"trap '' HUP; ({UNTIL_GO}; printf '\e[?1003hlate\n'; sleep 1234) &"
    words = ["--", "bash", "-c", f"{job} seq 30000; exit 4"]
    if attaches:
        lab.pty("run", "-d", *words).wait().ok()
        wait_until(lambda: "finishing" in lab.cli("ps").ok())
    terminal = lab.tmux(*(["attach"] if attaches else ["run", *words]))
    terminal.expect(r"\n30000\n.*has exited[\s\S]*end them\?.*\n.*until you answer")
    lab.write("go", "")
    terminal.expect(r"until you answer\nlate\n")
    terminal.type("y\n")
    assert terminal.wait() == 4
    assert terminal.history().count("\n30000\n") == 1 and terminal.fact("mouse_any_flag") == "0"


def assert_kept_up_to(lab, cause):
    start(lab, "seq 100000000")
    assert cause in await_end(lab)["reason"]
    result = lab.cli("attach")
    assert result.status == 125 and "died" not in result.stderr
    assert len(result.stdout) > 500000
    assert "".join(f"{n}\n" for n in range(1, 200000)).startswith(result.stdout)


def test_kept_output_has_a_limit(lab):
    lab.configure({"limits": {"log_size": "1m"}})
    assert_kept_up_to(lab, "limits.log_size")


def small_disk(lab):
    """Under the kept output alone, since the engine does not see our mounts."""
    return tmpfs(lab.mkdir(lab.state / "output"), size="1m", uid=lab.uid)


def fill(folder):
    with contextlib.suppress(OSError):
        (folder / "filler").write_bytes(bytes(1 << 20))


def test_a_full_disk_stops_the_job_and_keeps_its_status(lab):
    with small_disk(lab):
        assert_kept_up_to(lab, "No space left")


def test_a_last_screen_that_finds_no_room_is_not_lost_in_silence(lab):
    with small_disk(lab) as folder:
        lab.pty("run", "-d", "--", "bash", "-c", f"{UNTIL_GO}; echo result; exit 3").wait().ok()
        fill(folder)
        lab.write("go", "")
        await_end(lab)
        result = lab.cli("attach")
    assert result.status == 3 and "could not be kept (No space left" in result.stderr


@pytest.mark.parametrize("background", [True, False])
def test_a_session_that_cannot_be_kept_is_not_said_to_go_on(lab, background):
    with small_disk(lab) as folder:
        fill(folder)
        run = lab.pty("run", *["-d"] * background, "--", "bash", "-c", "echo ready; sleep 1000",
                      answers=True)
        if not background:
            run.expect("ready")
            run.send("\x1c")
            run.expect("detach")
            run.send("d")
        result = run.wait()
        await_end(lab)
    assert result.status == 125 and re.search("was stopped: .*No space left", result.stdout)
    assert "claude-sandbox attach" not in result.stdout


def test_an_idle_session_ends_and_a_working_or_attached_one_does_not(lab):
    """The idle one starts last, so by its end the others have had as long."""
    scripts = {"computing": "while :; do :; done",
               "printing": "while read -rt 0.2 <> <(:) || :; do echo; done",
               "running": "while sleep 0.2; do :; done"}
    busy = [start(lab, script, "--idle", "2s", "--cpus", "0.5") for script in scripts.values()]
    attached = lab.pty("run", "--idle", "2s", "--", "bash", "-c", "echo ready; exec sleep 1000")
    attached.expect("ready")

    idle = start(lab, "exec sleep 1000", "--idle", "3s")
    result = lab.await_event(session=idle, type="session", action="end")
    assert result["status"] == 124 and "idle for 3s" in result["reason"]
    assert attached.running
    assert not any(lab.events(session, type="session", action="end") for session in busy)


def test_nor_does_one_that_is_in_use_without_an_event_or_a_byte_of_output(lab):
    """Each keeps one connection open. The last does only what Claude Code does at its prompt."""
    def python(code, *flags):
        return lab.cli("run", "-d", "--idle", flags[0], *flags[1:], "--", "python3", "-c",
                       f"import http.client, socket, time\n{code}").ok().strip()

    over = threading.Event()

    def trickle(send, piece):
        with contextlib.suppress(OSError):
            while not over.wait(0.1):
                send(piece)

    try:
        visited = python("time.sleep(1000)", "4s")
        lab.start("shell", visited, "--", "bash", "-c", "echo ready; read -r _").expect("ready")

        served = python("server = socket.create_server(('127.0.0.1', 3000)); print(flush=True)\n"
                        "visitor = server.accept()[0]\nwhile visitor.recv(9): pass",
                        "4s", "-p", "3000:3000")
        wait_until(lambda: (lab.state / "output" / served / "frames").stat().st_size)
        visitor = socket.create_connection(("127.0.0.1", 3000))
        threading.Thread(target=trickle, args=(visitor.sendall, b"x")).start()

        lab.serve("data.example", lambda request: Response(
            b"x" * 8000 for _ in iter(lambda: over.wait(0.1), True)))
        downloading = python("site = http.client.HTTPSConnection('data.example')\n"
                             "site.request('GET', '/'); reply = site.getresponse()\n"
                             "while reply.read(8000): pass", "4s", "--read", "data.example")

        idle = python("model = http.client.HTTPSConnection('api.anthropic.com')\nwhile True:\n"
                      " socket.gethostbyname(model.host); time.sleep(2)\n"
                      " model.request('GET', '/api/claude_code/settings')\n"
                      " model.getresponse().read()", "6s")
        assert lab.await_event(session=idle, type="session", action="end")["status"] == 124
        assert len(lab.events(idle, type="net", method="GET")) > 1
        assert [session for session in (visited, served, downloading)
                if lab.events(session, type="session", action="end")] == []
    finally:
        over.set()
    visitor.close()
