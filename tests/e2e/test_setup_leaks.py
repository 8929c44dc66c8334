"""Neither a link, a hook's record nor an odd file carries the host's secrets in with the set-up."""
import json

from lab.sides import commit

SECRET = "swordfish"  # no mask would know it
SEARCH = ("grep -rlsa 'swordfis[h]' /proc/[0-9]*/environ /etc/claude-code /home /run; "
          "echo searched")
COMMIT = "git commit -q --allow-empty -m Work"


def put(lab, path, content, mode=0o644):
    return lab.write(lab.home / path, content if isinstance(content, str) else json.dumps(content),
                     mode)


def link(lab, path, target):
    lab.mkdir((lab.home / path).parent)
    lab.host(f"ln -s {target} {lab.home / path}").ok()


def hooks(*commands):
    return {"Stop": [{"hooks": [{"type": "command", "command": each} for each in commands]}]}


def test_a_link_in_the_workspace_or_a_mount_is_the_sandboxes_to_follow(lab):
    diary = put(lab, "papers/diary.md", SECRET)
    link(lab, "project/skill", diary.parent)
    link(lab, "project/memory", diary)
    link(lab, "share/template", diary)
    link(lab, ".claude/skills/mine", lab.repo / "skill")
    link(lab, ".claude/CLAUDE.md", lab.repo / "memory")
    link(lab, ".gitignore", lab.repo / "memory")
    lab.git("config", "--global", "core.excludesFile", "~/.gitignore")
    lab.git("config", "--global", "commit.template", "~/share/template")
    result = lab.sh(f"{SEARCH}; readlink ~/.claude/skills/mine", "-v", f"{lab.home}/share:/share")
    assert result.ok() == f"searched\n{lab.workspace}/skill\n"


def test_a_project_that_is_one_of_the_skills_is_not_read_by_the_host(lab):
    skill = lab.home / ".claude/skills/mine"
    lab.make_repo(skill)
    put(lab, skill / "SKILL.md", "Sweep.")
    put(lab, skill / "hidden.md", SECRET)
    link(lab, skill / "planted.md", put(lab, "diary.md", SECRET))
    lab.configure({"workspace": {"hide": ["hidden.md"]}})
    assert lab.sh(f"cat ~/.claude/skills/mine/SKILL.md; {SEARCH}", cwd=skill).ok() == (
        "Sweep.searched\n")


def test_a_list_of_plugins_that_the_sandbox_can_write_fetches_nothing(lab):
    diary = put(lab, "papers/diary.md", SECRET)
    lab.write("plugins/installed_plugins.json",
              json.dumps({"plugins": {"a@b": [{"installPath": str(diary.parent)}]}}))
    link(lab, ".claude/plugins", lab.repo / "plugins")
    result = lab.sh(SEARCH)
    assert result.ok() == "searched\n" and "your plugins (the sandbox can" in result.stderr


def test_a_strangers_skill_brings_no_file_that_it_names_and_ones_own_comes_whole(lab):
    link(lab, ".claude/skills/theirs/data", put(lab, ".config/hub", SECRET))
    link(lab, ".claude/skills/mine/data.json", put(lab, "dots/claude/skills/mine/data.json", "1"))
    link(lab, ".claude/skills/mine/SKILL.md", put(lab, "notes/sweep.md", "2"))
    assert lab.sh(f"cat ~/.claude/skills/mine/{{data.json,SKILL.md}}; {SEARCH}").ok() == (
        "12searched\n")


def test_a_private_file_stays_so_behind_a_link_of_the_users(lab):
    settings = put(lab, "dots/settings.json", {"env": {"DB_PASSWORD": SECRET}, "model": "opus"})
    link(lab, ".claude/settings.json", settings)
    link(lab, ".aws", put(lab, "elsewhere/aws/config", SECRET).parent)
    put(lab, ".claude-work/plans/plan.md", SECRET)
    put(lab, ".claude/CLAUDE.md",
        "@settings.json @~/dots/settings.json @~/.aws/config @~/.claude-work/plans/plan.md")
    assert lab.sh(f"jq .model ~/.claude/settings.json; {SEARCH}").ok() == '"opus"\nsearched\n'


def test_what_hooks_have_recorded_stays_and_what_they_read_comes(lab):
    for path in "commands.txt", "audit/all", "seen", "hooks/prompts.jsonl", "hooks/logs/a.json":
        put(lab, f".claude/{path}", SECRET)
    put(lab, ".claude/context.txt", "Context ")
    put(lab, ".claude/settings.json", {"hooks": hooks(
        "jq -r .tool_input.command >> ~/.claude/commands.txt",
        "mkdir -p ~/.claude/audit && tee -a ~/.claude/seen; cat ~/.claude/context.txt")})
    assert lab.sh(f"cat ~/.claude/context.txt; {SEARCH}").ok() == "Context searched\n"


def test_a_key_given_twice_and_another_clients_entry_are_filtered_too(lab):
    put(lab, ".claude/settings.json",
        '{"env": {"A": "first"}, "env": {"B": "last", "DB_PASSWORD": "%s"},'
        '"apiKeyHelper": "a", "apiKeyHelper": "echo %s"}' % (SECRET, SECRET))
    put(lab, ".claude.json", {"mcpServers": {
        "pasted": {"serverUrl": "https://a.example", "headers": {"X-Key": SECRET}},
        "local": {"command": "true", "apiKey": SECRET}}})
    assert lab.sh(f"jq -c . ~/.claude/settings.json; {SEARCH}").ok() == (
        '{"env":{"B":"last"}}\nsearched\n')


def test_settings_that_a_sandbox_has_nested_deeply_do_not_grow(lab):
    lab.write("deep.json", '{"a":' * 900 + "{" + '"":0,' * 50000 + '"":0' + "}" * 901)
    lab.sh("cp deep.json ~/.claude/settings.json").ok()
    put(lab, ".claude/settings.json", {"model": "opus"})
    assert int(lab.sh("grep opus ~/.claude/settings.json >/dev/null && "
                      "wc -c <~/.claude/settings.json").ok()) < 300_000


def test_a_clouds_headers_variables_and_command_stay_on_the_host(lab):
    put(lab, ".claude/settings.json", {
        "awsCredentialExport": f"echo {SECRET}", "model": "opus",
        "env": {"CLAUDE_CODE_USE_BEDROCK": "1", "AWS_REGION": "eu-west-1", "LAB_COLOUR": "teal",
                "AWS_BEARER_TOKEN_BEDROCK": SECRET, "ANTHROPIC_VERTEX_PROJECT_ID": "team",
                "ANTHROPIC_CUSTOM_HEADERS": f"X-Team: {SECRET}"}})
    result = lab.sh(f"jq -c . ~/.claude/settings.json; {SEARCH}")
    assert result.ok() == '{"model":"opus","env":{"LAB_COLOUR":"teal"}}\nsearched\n'
    assert "left out" not in result.stderr, "they are in use on the host, so nothing is lost"


def sign_by_ssh(lab):
    lab.host("""ssh-keygen -qt ed25519 -N '' -f ~/key
        git config --global gpg.format ssh; git config --global user.signingKey ~/key""").ok()


def test_no_link_in_the_workspace_picks_the_signer(lab):
    sign_by_ssh(lab)
    link(lab, "project/signer", "/bin/sh")
    link(lab, "bin/signer", lab.repo / "signer")
    lab.env["PATH"] = f"{lab.home}/bin:{lab.env['PATH']}"
    for name in "~/bin/signer", "signer":
        lab.git("config", "--global", "gpg.ssh.program", name)
        assert f"the host would run {lab.home}/bin/signer" in lab.sh("true", "--sign").stderr
    for name in f"{lab.home}/bin/signer", "signer":
        lab.configure({"monitor": {"command": [name]}})
        assert "monitor.command would run on the host" in lab.sh("true").stderr


def test_no_config_that_a_sandbox_can_write_has_a_say_in_signing(lab):
    sign_by_ssh(lab)
    lab.write("a/b/evil", '[gpg "ssh"]\nprogram = false\n')
    link(lab, "project/deep", lab.mkdir(lab.repo / "a/b/c/d"))
    put(lab, "share/config", '[gpg "ssh"]\nprogram = false\n')
    lab.write("team.gitconfig", "[gpg]\nformat = x509\n[include]\n"
                                f"path = deep/../../evil\npath = {lab.home}/share/config\n")
    lab.git("config", "include.path", "../team.gitconfig")
    lab.sh(COMMIT, "--sign", "-v", f"{lab.home}/share:/share").ok()
    assert "BEGIN SSH SIGNATURE" in lab.git("cat-file", "commit", "HEAD")


def test_a_lock_file_that_a_sandbox_committed_opens_nothing_later(lab):
    for name in "index.crates.io", "rubygems.org":
        lab.serve(name, lambda request: "an index\n")
    lab.sh("touch Cargo.lock && git add . && git commit -qm Lock").ok()
    commit(lab, {"Gemfile": ""})
    both = "curl -s https://index.crates.io/; curl -s https://rubygems.org/"
    result = lab.sh(both)
    assert result.ok() == "an index\n" and not lab.dns.saw("crates.io")
    assert "rust (Cargo.lock) is off, as a sandbox added such a file" in result.stderr
    assert lab.sh(both, "--host-set", "rust").ok() == "an index\n" * 2
