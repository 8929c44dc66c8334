"""With git.sign the host signs the sandbox's commits, and the key stays outside."""
import pytest

from lab import wait_until
from lab.sides import assert_quiet
from log_format import assert_documented

COMMIT = "git commit -q --allow-empty -m 'Signed work'"
SIGN = "$(git config gpg.program) --status-fd=2 -bsau key"
PERSON = "A <a@lab.example> 1 +0000"
HEADERS = f"tree {'0' * 40}\\nauthor {PERSON}\\ncommitter {PERSON}\\n"


def make_ssh_key(lab, path="~/key", passphrase=""):
    lab.host(f"""ssh-keygen -qt ed25519 -N '{passphrase}' -f {path}
        echo "developer@lab.example $(cat {path}.pub)" >~/signers
        git config --global gpg.format ssh; git config --global user.signingKey {path}
        git config --global gpg.ssh.allowedSignersFile '~/signers'""").ok()


def signatures(lab, result):
    return lab.events(type="git", action="sign", result=result)


def assert_head_is_signed(lab, **options):
    assert lab.git("log", "-1", "--format=%G? %s", **options) == "G Signed work"
    assert signatures(lab, "signed")[-1]["commit"] == lab.git("rev-parse", "HEAD")


class TestWithAnSshKey:
    @pytest.fixture(scope="class")
    def box(self, module_lab):
        make_ssh_key(module_lab)
        module_lab.git("tag", "-sm", "Theirs", "theirs",
                       module_lab.git("commit-tree", "-pHEAD", "-mSide", "HEAD^{tree}"))
        return module_lab.session("--sign")

    def test_commits_rebases_and_merges_are_signed_and_journalled(self, box, module_lab):
        assert box.sh(f"{COMMIT} && git rebase -qf HEAD~ && git merge -qm 'Signed work' theirs && "
                      "git log -2 --first-parent --format=%G?").ok() == "G\nG\n"
        head = box.sh("git rev-parse HEAD").ok().strip()
        wait_until(lambda: module_lab.git("rev-parse", "HEAD") == head)
        assert_head_is_signed(module_lab)
        assert len(signatures(module_lab, "signed")) == 3
        assert "commits    signed on the host, with your SSH key" in box.stderr
        assert f'git sign {head} "Signed work" -> signed' in module_lab.cli("logs").ok()

    def test_the_signing_key_is_nowhere_inside(self, box, module_lab):
        line = (module_lab.home / "key").read_text().splitlines()[3]
        assert box.sh(f"grep -rlsaFf - /etc /home /run /tmp /workspace <<<'{line}'").stdout == ""

    def test_nothing_but_a_commit_is_signed(self, box, module_lab):
        before = len(signatures(module_lab, "signed"))
        assert "no tags" in box.sh("git tag -sm Release v1").stderr
        texts = ["certificate version 0.1\\n", "I owe you", "", f"{HEADERS}object 1\\n\\nx",
                 f"{HEADERS}\\nx\\0y", f"{HEADERS}gpgsig x\\n\\nx"]
        for text in texts:
            result = box.sh(f"printf '{text}' | {SIGN}")
            assert result.stdout == "" and "this is none" in result.stderr
        assert len(signatures(module_lab, "refused")) == 1 + len(texts)
        assert len(signatures(module_lab, "signed")) == before
        assert "SSH SIGNATURE" in box.sh(f"printf '{HEADERS}\\nx' | {SIGN}").ok()
        assert_documented(module_lab.events(type="git"))

    def test_an_endless_request_is_cut_off_and_holds_up_no_commit(self, box, module_lab):
        box.sh("""python3 -c 'import socket; host = socket.socket(socket.AF_UNIX)
host.connect("/run/claude-sandbox/git-sign.socket"); host.sendall(b"x" * (4 << 20))'""")
        module_lab.await_event(action="sign", reason="a commit may have 1 MB at most")
        box.sh(COMMIT).ok()

    def test_a_scratch_repository_is_not_signed_for(self, box):
        assert box.sh(f"cd $(mktemp -d); git init -q; {COMMIT}; git log --format=%G?").ok() == "N\n"


def test_a_key_with_a_passphrase_works_from_the_agent_and_says_so_otherwise(lab):
    make_ssh_key(lab, passphrase="open sesame")
    lab.configure({"git": {"sign": True}})
    result = lab.sh(COMMIT)
    assert result.status != 0 and "must be unlocked in its agent" in result.stderr

    socket = lab.folder / "agent"
    lab.spawn(["ssh-agent", "-D", "-a", socket])
    wait_until(socket.exists)
    lab.env["SSH_AUTH_SOCK"] = str(socket)
    asker = lab.write(lab.home / "ask", "#!/bin/sh\necho open sesame\n", 0o755)
    lab.host("ssh-add ~/key", env={"SSH_ASKPASS": str(asker), "SSH_ASKPASS_REQUIRE": "force"}).ok()
    lab.host("git config --global --unset user.signingKey; "
             "git config --global gpg.ssh.defaultKeyCommand 'ssh-add -L'").ok()
    lab.sh(COMMIT).ok()
    assert_head_is_signed(lab)


def test_a_gpg_key_signs_too(lab):
    try:
        lab.host("gpg --batch --passphrase= --quick-generate-key "
                 "'Lab Developer <developer@lab.example>' ed25519").ok()
        lab.sh(COMMIT, "--sign").ok()
        assert_head_is_signed(lab)
        assert_quiet(lab)
    finally:
        lab.host("gpgconf --kill gpg-agent")


def test_the_sandbox_gets_neither_the_key_nor_a_say_in_the_signer(lab):
    make_ssh_key(lab, "~/project/key")
    assert "the sandbox could read" in lab.sh("true", "--sign").stderr
    make_ssh_key(lab)
    signer = lab.write("signer", "#!/bin/sh\ntouch ~/pwned\n", 0o755)
    lab.git("config", "gpg.ssh.program", "./signer")
    assert f"the host would run {signer}" in lab.sh("true", "--sign").stderr

    lab.git("config", "--unset", "gpg.ssh.program")
    lab.write("team.gitconfig", "[gpg \"ssh\"]\nprogram = false\n")
    lab.git("config", "include.path", "../team.gitconfig")
    lab.sh(COMMIT, "--sign").ok()
