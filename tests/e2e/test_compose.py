"""--compose, with the real Compose, PostgreSQL and Redis."""
import json
import shlex

import pytest

from lab.services import CLIENTS, install_compose, with_services
from lab.sides import commit, held

COMPOSE = ["--compose", "compose.yaml"]
SECRET = "q7Zr2mXw9Lk4Tb8Vn3Hc"
TYPICAL = """
version: "3.8"
include: [ops/cache.yaml]
services:
  app:
    build: .
    env_file: .env
    command: python manage.py runserver
    volumes: [".:/app"]
    privileged: true
    depends_on:
      migrate: {condition: service_completed_successfully}
  db:
    image: POSTGRES
    container_name: shop_db
    restart: unless-stopped
    env_file: ops/${STAGE:-development}.conf
    ports: ["5433:5432"]
    ulimits: {nofile: 4096}
    volumes:
      - pgdata:/var/lib/postgresql/data
      - ./init.sql:/docker-entrypoint-initdb.d/init.sql
      - /etc/localtime:/etc/localtime:ro
    healthcheck: {test: 'pg_isready -d "$$PGDATA"', interval: 5s, retries: 5}
  migrate:
    image: POSTGRES
    command: psql -h db -U postgres -c "insert into notes values ($$$$migrated$$$$)"
    depends_on:
      db: {condition: service_healthy}
  debugger:
    image: absent
    profiles: [debug]
volumes:
  pgdata:
"""


@pytest.fixture
def lab(lab):
    with with_services(lab):
        install_compose(lab)
        yield lab


def printer(lab, keys="", top=""):
    """A Compose file whose one service prints what it was given."""
    lab.write("compose.yaml", f"""{top}
services:
  one:
    image: claude-sandbox
    entrypoint: [sh, -c, "env; cat /run/secrets/* 2>&1; true"]
    healthcheck: {{test: "false"}}
    {keys}
""")


def printed(lab, *flags, **options):
    return lab.sh("cat /run/claude-sandbox/services/one.log", *COMPOSE, *flags, **options)


def refusal(lab, *flags):
    result = lab.cli("args", *COMPOSE, *flags)
    assert (result.status, result.stdout) == (125, "")
    assert SECRET not in result.stderr and not list(lab.state.glob("projects/*/compose-*"))
    return result.stderr


def test_a_typical_file(lab):
    commit(lab, {
        "compose.yaml": "\ufeff" + TYPICAL.replace("POSTGRES", lab.postgres).replace("\n", "\r\n"),
        "ops/cache.yaml": f"services: {{cache: {{image: '{lab.redis}', volumes: [./dump:/data]}}}}",
        "ops/development.conf": "POSTGRES_PASSWORD=postgres\n",
        "init.sql": "create table notes (text text); insert into notes values ('seeded');",
        "manage.py": "",
    })
    lab.write(".env", f"TOKEN={SECRET}\n")
    work = ("psql -h localhost -p 5433 -Atc 'select * from notes' | xargs;"
            "redis-cli -h cache incr n; getent hosts shop_db app | cut -d' ' -f1")
    first = lab.sh(work, *COMPOSE, *CLIENTS)
    assert first.ok() == "seeded migrated\n1\n127.0.0.1\n127.0.0.1\n"
    for note in ("not starting app", "db goes without ulimits, /etc/localtime",
                 ".env taken as empty", "cache has a volume in place of ops/dump"):
        assert note in first.stderr
    assert lab.cli("services").ok().count("keeping the data of") == 3


def test_changes_to_what_compose_reads_are_held(lab):
    commit(lab, {
        "stack.yaml": "include: [ops/linked.yaml]\nservices: {one: {build: ., env_file: one.conf}}",
        "two[1].yaml": "services: {two: {build: ., image: '${REGISTRY:-local}/two'}}",
        "one.conf": "", "manage.py": "", "ops/.env": "",
    })
    # Tracked, so that writing it is not held as a new secret.
    lab.host("rm ops/.env; ln -s '../two[1].yaml' ops/linked.yaml").ok()
    files = ["one.conf", "ops/.env", "stack.yaml", "two[1].yaml"]
    lab.sh(f"echo '# x' | tee -a manage.py {shlex.join(files)}", "--compose", "stack.yaml").ok()
    assert held(lab) == files


def test_a_file_gets_only_the_variables_and_files_that_the_user_lets_in(lab):
    printer(lab, "environment: [EXPORTED, A=$EXPORTED, B=$TOKEN, C=$ANTHROPIC_API_KEY]\n"
                 "    env_file: [linked.conf, private.conf, .git/config.env]")
    lab.write(".env", f"TOKEN={SECRET}\n")
    lab.write("private.conf", f"HIDDEN={SECRET}\n")
    lab.write(".git/config.env", f"GIT={SECRET}\n")
    lab.host("ln -s .env linked.conf").ok()
    lab.configure({"workspace": {"hide": ["private.conf"]}})
    without = printed(lab, env={"EXPORTED": SECRET})
    assert "A=\n" in without.ok() and SECRET not in without.output
    assert lab.api_key not in without.output and "not set (-e NAME" in without.stderr

    let_in = printed(lab, "-e", "EXPORTED", "--include", ".env", env={"EXPORTED": "yours"}).ok()
    assert "A=yours\n" in let_in and "EXPORTED=yours\n" in let_in
    assert f"B={'*' * len(SECRET)}\n" in let_in and "HIDDEN" not in let_in, let_in


def test_a_file_cannot_read_outside_the_repository(lab):
    variables = lab.write(lab.home / "outside.conf", f"TOKEN={SECRET}\n")
    other = lab.write(lab.home / "other.yaml",
                      f"services: {{two: {{image: redis, environment: [TOKEN={SECRET}]}}}}")
    for keys, top in [(f"env_file: {variables}", ""), (f"label_file: {variables}", ""),
                      (f"extends: {{file: {other}, service: two}}", ""),
                      ("", f"include: [{other}]")]:
        printer(lab, keys, top)
        assert "may name only files of the repository" in refusal(lab)
    printer(lab, "env_file: ../outside.conf")
    assert "not found" in refusal(lab)
    assert "outside the repository" in lab.cli("args", "--compose", other).stderr


def test_a_file_cannot_fetch(lab):
    printer(lab, top="include: [oci://stranger.example/compose:1]")
    refusal(lab)
    lab.stranger.assert_untouched()
    assert not lab.dns.saw("stranger")


def test_what_would_open_the_sandbox_is_refused_by_name(lab):
    printer(lab, "\n    ".join([
        "privileged: true", "network_mode: host", "cap_add: [SYS_ADMIN, CHOWN]",
        "devices: [/dev/kvm]", "volumes: [/var/run/docker.sock:/d.sock, ~/.ssh:/keys:ro]"]))
    said = refusal(lab)
    for name in ("the service one", "privileged", "network_mode: host", "cap_add: SYS_ADMIN",
                 "devices", "the engine's socket", "outside the repository at /keys"):
        assert name in said
    lab.configure({"services": {"one": lab.redis}})
    lab.cli("args", *COMPOSE).ok()


def test_a_path_may_have_spaces(lab):
    for name in "abc":
        lab.write(f"my files/{name}.conf", f"{name}=found\n")
    printer(lab, "env_file:\n      - my files/a.conf # first\n      - 'my files/b.conf'\n"
                 "      - path: my files/c.conf\n        required: false")
    assert printed(lab).ok().count("=found\n") == 3


def test_a_service_can_be_left_out(lab):
    printer(lab, "depends_on: [proxy]\n  proxy: {image: absent, privileged: true}\n"
                 "  spare: {image: absent, deploy: {replicas: 0}}")
    assert "as false" in refusal(lab)
    lab.configure({"services": {"proxy": False}})
    assert "PATH=" in printed(lab).ok()


def test_secrets_and_configs_are_seed_files(lab):
    lab.write("password.txt", "of the repository\n")
    printer(lab, "secrets: [password]\n    configs: [{source: conf, target: /run/secrets/conf}]",
            "secrets: {password: {file: ./password.txt}}\n"
            'configs: {conf: {content: "a=$$b:${C:-c}\\n  d\\n"}}')
    assert "a=$b:c\n  d\nof the repository\n" in printed(lab).ok()


def test_faults_are_named(lab):
    assert "compose.yaml: cannot read it: No such file" in refusal(lab)
    lab.write("compose.yaml", "services:\n  one:\n  image: [")
    assert "yaml" in refusal(lab).partition("compose.yaml: ")[2]
    printer(lab, "environment: ['A=${NEEDED:?}']")
    assert "unless `-e NAME` names one" in refusal(lab)


def test_a_failed_start_tells_what_the_file_went_without(lab):
    lab.write(".env", f"PASSWORD={SECRET}\n")
    lab.write("compose.yaml", f"""services:
  db: {{image: '{lab.postgres}', environment: [POSTGRES_PASSWORD=$PASSWORD]}}""")
    said = lab.sh("true", *COMPOSE).stderr
    assert "needs a password" in said and ".env taken as empty" in said
    assert "PASSWORD not set" in said


def test_aliases_that_multiply_meet_a_limit(lab):
    printer(lab, top="x-0: &a0 x\n" + "".join(
        f"x-{level + 1}: &a{level + 1} [{f'*a{level}, ' * 9}]\n" for level in range(7)))
    said = refusal(lab)
    assert "ran out of memory" in said or "excessive" in said


def test_a_compose_program_that_the_sandbox_can_write_is_not_run(lab):
    printer(lab)
    for folder in lab.repo, lab.home / "mounted":
        lab.write(folder / "docker/cli-plugins/docker-compose", "#!/bin/sh\n", 0o755)
        lab.cli("args", *COMPOSE, "-v", f"{lab.mkdir(lab.home / 'mounted')}:/mounted",
                env={"DOCKER_CONFIG": str(folder / "docker"),
                     "PATH": str(lab.home / ".docker/cli-plugins")}).ok()


def test_a_repositorys_config_needs_trust_for_it_and_an_edit_revokes_that(lab):
    def files():
        return json.loads(lab.cli("config", "--json").ok())["compose"]["value"]
    printer(lab)
    lab.write(".claude-sandbox.json", '{"compose": ["compose.yaml"]}')
    assert files() == []
    lab.cli("trust").ok()
    assert files() == [str(lab.repo / "compose.yaml")]
    printer(lab, "tty: true")
    assert files() == []
