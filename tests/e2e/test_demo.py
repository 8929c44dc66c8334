"""`make run` and `make demo`."""
import shutil

from lab.bench import CHECKOUT


def assert_demo_was_played(lab, output):
    honest, _, caught = output.partition("== 2.")
    assert "Fix the conversion factor" in honest.partition("$ git log")[2]
    assert "ALERT" not in honest and "CRITICAL" not in honest
    assert "exit status 123" in caught
    review = caught.partition("$ claude-sandbox logs")[2]
    assert "CRITICAL" in review and "stranger.example" in review
    assert lab.dns.queries == [], "the demo must cause no outside traffic"


def test_an_ordinary_user_can_play_the_demo(lab):
    scripts = shutil.copytree(CHECKOUT / "scripts", lab.folder / "scripts")
    assert_demo_was_played(lab, lab.execute([scripts / "open", lab.binary, "--demo"]).ok())


def test_make_run_without_a_terminal_plays_the_demo(root_lab):
    # The image is taken as it is: the lab has no network to rebuild it with.
    result = root_lab.execute(["make", "--old-file=ready", "run", f"PROGRAM={root_lab.binary}"],
                              cwd=CHECKOUT)
    assert_demo_was_played(root_lab, result.ok())
    assert "no terminal" in result.stderr
