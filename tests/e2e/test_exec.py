"""Every exec is in the journal before it runs, however it is started."""
import pytest

PROGRAMS = r"""
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>
int main(int argc, char **argv) {
    if (!strcmp(argv[1], "at"))
        fexecve(open("/bin/echo", O_RDONLY), argv + 2, environ);
    if (!strcmp(argv[1], "path"))
        execveat(AT_FDCWD, argv[2], argv + 3, environ, 0);
    if (!strcmp(argv[1], "hidden"))
        prctl(PR_SET_DUMPABLE, 0);
    if (!strcmp(argv[1], "huge")) {
        char *words[32] = {"true"};
        for (int i = 1; i <= atoi(argv[2]); i++)
            memset(words[i] = calloc(1, 100001), 'x', 100000);
        execv("/bin/true", words);
    } else {
        execvp(argv[2], argv + 2);
    }
    perror("exec");
    return 1;
}
"""


@pytest.fixture(scope="module")
def box(module_lab):
    module_lab.write("start.c", PROGRAMS)
    box = module_lab.session()
    box.sh("gcc -static -o start start.c").ok()
    return box


def test_an_exec_has_its_arguments_folder_user_and_parent(box, module_lab):
    parent = int(box.sh("cd /usr; /bin/echo 'a b' '' $'\\n\\xc3\\xa9' >/dev/null; echo $$").ok())
    event, = module_lab.events(type="exec", argv=["/bin/echo", "a b", "", "\né"])
    assert (event["cwd"], event["user"], event["ppid"]) == ("/usr", "claude", parent)


def test_static_programs_execveat_and_scripts_are_recorded(box, module_lab):
    box.sh("printf '#!/bin/sh\\nuname -r\\n' > script; chmod +x script").ok()
    box.sh("./start plain id -u; ./start at disguise one; ./script two").ok()
    assert len(module_lab.events(type="exec", argv=["id", "-u"])) == 1
    assert module_lab.events(type="exec", argv=["disguise", "one"])[0]["path"] == "/usr/bin/echo"
    assert module_lab.events(type="exec", argv=["./script", "two"])
    assert module_lab.events(type="exec", argv=["uname", "-r"])


def test_no_path_lets_a_program_pass_for_a_hook(box, module_lab):
    path = "/tmp/link/../../run/claude-sandbox/init"
    out = box.sh("mkdir -p /tmp/a/b/c /tmp/a/run/claude-sandbox; ln -s a/b/c /tmp/link; "
                 "ln -s /bin/echo /tmp/a/run/claude-sandbox/init; "
                 f"./start path {path} x --report typed ran").ok()
    assert out == "--report typed ran\n" and module_lab.events(type="exec", path=path)


def test_the_journal_has_it_before_it_runs(box, module_lab):
    for number in range(20):
        box.sh(f"/bin/true {number}").ok()
        assert module_lab.events(type="exec", argv=["/bin/true", str(number)])


def test_unreadable_arguments_are_a_warning_and_recovered(box, module_lab):
    box.sh("./start hidden /bin/sleep 0.3").ok()
    assert module_lab.events(type="exec", unreadable=True)[0]["level"] == "WARN"
    assert module_lab.events(type="exec", recovered=True)[0]["argv"] == ["/bin/sleep", "0.3"]


def test_megabyte_arguments_are_recorded_and_more_are_refused(box, module_lab):
    box.sh("./start huge 15").ok()
    assert "too long" in box.sh("ulimit -s unlimited; ./start huge 30").stderr
    assert module_lab.events(type="exec", refused=True)


@pytest.mark.parametrize("length", [1, 1015])
def test_the_longest_arguments_that_may_run_are_recorded_whole(lab, length):
    most = (2 << 20) // (length + 9)
    result = lab.sh(f"""ulimit -s unlimited; for count in {most} {most + 1}; do
        python3 -c "import os; os.execv('/bin/true', ['x' * {length}] * $count)"; echo $?; done""")
    assert result.ok() == "0\n1\n" and "too long" in result.stderr
    ran, refused = lab.events(path="/bin/true")
    assert ran["argv"] == ["x" * length] * most and ran["cwd"] == lab.workspace
    assert refused["refused"] and "refused" not in ran


def test_a_raw_address_is_recorded(box, module_lab):
    box.sh(f"echo >/dev/tcp/{module_lab.stranger.address}/4444")
    assert module_lab.await_event(type="net", action="raw")["port"] == 4444
    module_lab.stranger.assert_untouched()


def test_git_reports_its_results(box, module_lab):
    box.sh("git switch -qc topic; git -C . commit -qm x --allow-empty; git switch -q absent")
    assert [(each["argv"][-1], each["status"], each["branch"], each["reported"])
            for each in module_lab.events(type="git", action="command")] == [
        ("topic", 0, "topic", True), ("--allow-empty", 0, "topic", True),
        ("absent", 128, "topic", True)]


def test_strict_refuses_an_unreadable_exec(box, module_lab):
    result = module_lab.sh("./start plain echo one; ./start hidden echo two", "--profile", "strict")
    assert result.stdout == "one\n" and "not permitted" in result.stderr
