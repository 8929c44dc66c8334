"""Settings, trust, and launches that must fail with one clear line."""
import hashlib
import json
import os

import pytest


def effective(lab, *flags):
    return json.loads(lab.cli("config", "--json", *flags).ok())


def assert_refused(lab, result, *parts):
    assert result.status == 125 and result.stdout == "", result
    line, = result.stderr.splitlines()
    assert line.startswith("claude-sandbox: ") and all(part in line for part in parts), line
    assert lab.sessions() == []
    lab.assert_nothing_left()


def test_later_layers_win_and_each_value_names_its_origin(lab):
    lab.configure('{\n"limits": {"memory": "8 GiB",\n"pids": 900, "disk": "5G"}}')
    lab.write(".claude-sandbox.json", '{"limits": {"memory": "4GB", "pids": 800}}')
    found = effective(lab, "--pids-limit=700")
    assert [(found[key]["value"], os.path.basename(found[key]["origin"])) for key in (
        "git.push", "limits.disk", "limits.memory", "limits.pids")] == [
        ("ask", "default"), ("5g", "config.json:3"), ("4g", ".claude-sandbox.json:1"),
        (700, "--pids-limit")]
    assert '"5g"' in lab.cli("config").ok()


def test_config_prints_no_secret(lab):
    lab.configure({"monitor": {"webhook": "https://hooks.example/hush"},
                   "env": {"MY_TOKEN": "hush", "DATABASE_URL": "postgres://me:hush@db/app",
                           "EDITOR": "nano"}})
    out = lab.cli("config", env={"HTTPS_PROXY": "http://me:hush@proxy.example"}).ok()
    assert "hush" not in out and "EDITOR=nano" in out


def test_a_repository_loosens_nothing_until_trusted_and_an_edit_revokes(lab):
    lab.write(lab.home / "private/file", "private")
    wanted = {"mounts": ["~/private:/mnt"], "limits": {"pids": 100}}
    lab.write(".claude-sandbox.json", json.dumps(wanted))
    before = lab.sh("cat /mnt/file")
    assert before.status == 1 and "claude-sandbox trust" in before.stderr
    assert "100 processes" in before.stderr

    assert "~/private:/mnt" in lab.cli("trust").stderr
    assert lab.sh("cat /mnt/file").ok() == "private"
    lab.write(".claude-sandbox.json", json.dumps(wanted) + " ")
    assert lab.sh("cat /mnt/file").status == 1
    lab.cli("trust").ok()
    lab.cli("trust", "--revoke").ok()
    assert effective(lab)["mounts"]["untrusted"]


def test_trust_covers_the_files_that_the_config_names(lab):
    lab.write("hosts.txt", "docs.example\n")
    lab.write(".claude-sandbox.json", '{"network": {"list": "hosts.txt"}}')
    lab.cli("trust").ok()
    assert effective(lab)["network.list"]["value"] == str(lab.repo / "hosts.txt")
    lab.write("hosts.txt", "stranger.example\n")
    assert effective(lab)["network.list"]["value"] is None


def test_a_trust_record_of_format_1_still_holds(lab):
    text = '{"git": {"push": "allow"}}'
    lab.write(".claude-sandbox.json", text)
    name = hashlib.sha256(bytes(lab.repo)).hexdigest()
    lab.write(lab.state / f"trust/{name}.json", json.dumps({
        "format": 1, "repository": str(lab.repo),
        "sha256": {".claude-sandbox.json": hashlib.sha256(text.encode()).hexdigest()}}))
    assert effective(lab)["git.push"]["value"] == "allow"


@pytest.mark.parametrize("words, parts", [
    (["run", "--memroy", "1g"], ["--memroy", "did you mean --memory"]),
    (["run", "--memory"], ["--memory needs a value"]),
    (["run", "--memory", "lots"], ["--memory", "not a size"]),
    (["run", "--cpus", "4096"], ["limits.cpus", "ask for fewer"]),
    (["run", "--gpus", "all"], ["no GPU", "Container Toolkit"]),
    (["run", "--push", "maybe"], ["--push", "allow, ask, deny"]),
    (["run", "--allow", "not a host"], ["--allow", "not a host name"]),
    (["run", "--config", "absent.json"], ["absent.json", "No such file"]),
    (["run", "-v", "/no/such:/mnt"], ["/no/such", "No such file"]),
    (["run", "absent"], ["absent"]),
    (["run", "/"], ["/"]),
    (["run", ".."], ["home"]),
    (["run", "a", "b"], ["unexpected \"b\""]),
    (["rnu"], ["did you mean \"run\""]),
    (["--memory", "1g", "run"], ["the command comes first"]),
    (["run", "bash"], ["REPO", "-- bash"]),
    (["run", "-p", "fix bug 12"], ["publishes a port", "run -- -p"]),
    (["run", "-qz"], ["unknown option -z"]),
    (["run", "-qm", "lots"], ["--memory", "not a size"]),
    (["run", "--quiet=yes"], ["--quiet takes no value"]),
    (["run", "--confg", "x"], ["did you mean --config"]),
    (["run", "--cpus", "70000"], ["0.01 to 65536"]),
    (["run", "--pids-limit", "9999999999"], ["16 to 2147483647"]),
    (["prune", "--older-than", "1.5"], ["such as 30d"]),
    (["prune", "--older-than", "30 "], ["such as 30d"]),
    (["prune", "--max-size", "1.5"], ["such as 500m"]),
    (["restore", "--repo", ".", "3f9a"], ["--repo", "no ID"]),
])
def test_bad_input(lab, words, parts):
    assert_refused(lab, lab.cli(*words), *parts)


def test_an_update_does_not_replace_a_pinned_version(lab):
    lab.configure({"image": {"claude_version": "2.0.1"}})
    result = lab.cli("build", "--update", env={"DOCKER_HOST": "unix:///no/such.sock"})
    assert_refused(lab, result, "image.claude_version", "config.json:3")


def test_a_bad_config_names_file_line_and_key(lab):
    lab.configure('{\n  "limits": {\n    "memroy": "8g"}}')
    assert_refused(lab, lab.sh("true"),
                   'config.json:3: unknown key "limits.memroy" (did you mean "memory"?)')
    lab.configure(" " * (1 << 20) + "{}")
    assert_refused(lab, lab.sh("true"), "config.json", "1 MB")


@pytest.mark.parametrize("host, parts", [
    ("unix:///no/such.sock", ["no Docker engine answers at /no/such.sock", "start one"]),
    ("tcp://engine.example:2375", ["no verified TLS", "ssh://engine.example"]),
])
def test_no_engine(lab, host, parts):
    assert_refused(lab, lab.sh("true", env={"DOCKER_HOST": host}), *parts)


def test_no_permission_on_the_socket(lab):
    closed = lab.folder / "closed.sock"
    os.mknod(closed, 0o140600)
    result = lab.sh("true", env={"DOCKER_HOST": f"unix://{closed}"})
    closed.unlink()
    assert_refused(lab, result, "no permission", "usermod")


def test_a_state_folder_that_cannot_be_written(lab):
    assert_refused(lab, lab.sh("true", env={"XDG_STATE_HOME": "/usr/state"}),
                   "/usr/state", "XDG_STATE_HOME")


def test_a_context_chooses_the_engine(lab):
    host = lab.env.pop("DOCKER_HOST")
    lab.docker("context", "create", "mine", "--docker", f"host={host}").ok()
    lab.docker("context", "use", "mine").ok()
    good, bad = lab.sh("true"), lab.sh("true", env={"DOCKER_CONTEXT": "other"})
    lab.env["DOCKER_HOST"] = host
    assert good.status == 0 and 'context "other" does not exist' in bad.stderr


@pytest.mark.parametrize("denied", ["seccomp", "bind"])
def test_the_command_never_starts_if_a_protection_cannot_be_set_up(lab, denied):
    flags = {"seccomp": {"index": 1, "op": "SCMP_CMP_MASKED_EQ", "value": 8, "valueTwo": 8},
             "bind": {"index": 2, "op": "SCMP_CMP_EQ", "value": 16}}
    profile = lab.write(lab.home / "profile.json", json.dumps({
        "defaultAction": "SCMP_ACT_ALLOW",
        "syscalls": [{"names": [denied], "action": "SCMP_ACT_ERRNO", "errnoRet": 16,
                      "args": [flags[denied]]}]}))
    lab.configure({"security": {"seccomp_profile": str(profile)}})
    assert_refused(lab, lab.sh("touch ran"), "did not start",
                   "WSL2" if denied == "seccomp" else "port 53")
    assert not (lab.repo / "ran").exists()
