"""No mount lets a sandbox choose, by a link, where our logs go or which config we read."""
import pytest

from lab.twins import DEBIAN, sandbox


def run_with_mount(lab, mount, *flags):
    return lab.cli("docker", "run", "--rm", *flags, "-v", mount, DEBIAN, "true")


@pytest.mark.parametrize("flag, name, danger", [("--log-dir", "logs", "its own logs"),
                                                ("--config", "config.json", "its own config")])
def test_a_link_on_the_way_may_not_lie_in_a_writable_mount(lab, flag, name, danger):
    outside = lab.write(lab.home / "outside/config.json", "{}").parent
    (lab.mkdir("shared") / "link").symlink_to(outside)
    flags = [flag, f"shared/link/{name}"]
    result = run_with_mount(lab, "./shared:/shared", *flags)
    assert result.status == 125 and danger in result.stderr
    run_with_mount(lab, "./shared:/shared:ro", *flags).ok()


def test_nor_may_a_link_lead_there_what_has_yet_to_be_made(lab):
    shared = lab.mkdir("shared")
    (lab.home / "link").symlink_to(shared)
    result = run_with_mount(lab, "./shared:/shared", "--log-dir", lab.home / "link/logs")
    assert result.status == 125 and "its own logs" in result.stderr

    (lab.home / ".config").symlink_to(shared)
    for flags in [], ["--config", lab.write("other.json", "{}")]:
        result = run_with_mount(lab, "./shared:/shared", *flags)
        assert result.status == 125 and "its own config" in result.stderr


def test_a_sandbox_cannot_choose_the_log_folder_of_its_next_start(lab):
    typed_in, aim = lab.mkdir("shared/here"), lab.mkdir(lab.home / "private/a/b")
    swap = f"test -e /s/was || (mv /s/here /s/was; ln -s {aim} /s/here)"
    name = sandbox(lab, "--log-dir", "../../logs", "-u", lab.uid, "-v", f"{typed_in.parent}:/s",
                   DEBIAN, "sh", "-c", swap, verb=["run"], cwd=typed_in)
    assert lab.cli("docker", "start", "-a", name).status != 0
    assert not (lab.home / "private/logs").exists()

    typed_in.unlink()
    typed_in.mkdir()
    lab.cli("docker", "start", "-a", name).ok()
    assert len(list((lab.repo / "logs").iterdir())) == 2
