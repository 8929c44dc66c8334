"""Limits that a sandbox reaches are reported by name, and --disk pauses it."""
from lab import wait_until


def fill(path, megabytes):
    return f"head -c {megabytes}M /dev/zero >>{path}"


def is_paused(lab):
    return lab.inspect()["State"]["Paused"]


def test_ordinary_work_reaches_no_limit(lab):
    lab.sh(fill("/tmp/file", 8), "--memory", "256m").ok()
    events = lab.events(type="resource")
    assert {event["action"] for event in events} == {"peak"}
    peaks = {event["resource"]: event["used"] for event in events}
    assert 8 << 20 <= peaks["memory"] < 256 << 20 and peaks["pids"] >= 1


def test_an_out_of_memory_kill_is_reported(lab):
    result = lab.sh("python3 -c 'b\"x\" * (400 << 20)'; true", "--memory", "64m")
    (event,) = lab.events(action="oom")
    assert (event["count"], event["limit"], event["level"]) == (1, 64 << 20, "WARN")
    assert "--memory" in result.stderr


def test_each_limit_is_reported_by_name(lab):
    lab.configure({"limits": {"tmp_size": "4m"}})
    threads = "import _thread, time; [_thread.start_new(time.sleep, (9,)) for _ in range(99)]"
    result = lab.sh(f"{fill('/tmp/a', 5)}; {fill('/dev/shm/a', 5)}; python3 -c '{threads}'",
                    "--pids-limit", "40", "--shm-size", "4m")
    reached = {event["resource"] for event in lab.events(action="limit")}
    assert reached == {"pids", "/tmp", "/dev/shm"}
    for remedy in ["--pids-limit", "limits.tmp_size", "--shm-size"]:
        assert remedy in result.stderr


def test_the_disk_limit_warns_pauses_and_is_raised(lab):
    lab.write("there-before", b"x" * (60 << 20))
    session = lab.session("--disk", "40m")
    session.sh(f"{fill('a', 17)}; {fill('~/b', 17)}").ok()
    assert 32 << 20 <= lab.await_event(action="disk")["used"] < 40 << 20
    assert not is_paused(lab)

    session.begin(fill("a", 10))
    wait_until(lambda: is_paused(lab))
    for flags in [[], ["--disk", "42m"]]:
        refusal = lab.cli("resume", *flags)
        assert refusal.status != 0 and "over the limit" in refusal.stderr and is_paused(lab)
    lab.cli("resume", "--disk", "60m").ok()
    session.result().ok()

    wait_until(lambda: [path.stat().st_size for path in lab.repo.glob("a")] == [27 << 20])
    session.begin(fill("~/b", 20))
    wait_until(lambda: is_paused(lab))
    (lab.repo / "a").unlink()
    wait_until(lambda: lab.cli("resume").status == 0)
    session.result().ok()
    assert "resume --disk" in session.finish().stderr


def test_what_the_history_keeps_counts_against_the_disk_limit(lab):
    lab.write("mine", b"x" * (30 << 20))
    session = lab.session("--disk", "20m")
    session.begin(f"rm mine; {fill('mine', 30)}")
    wait_until(lambda: is_paused(lab))


def test_a_locked_folder_does_not_hide_growth(lab):
    session = lab.session("--disk", "10m")
    session.begin("cd; mkdir d; exec 3>d/f; chmod 0 d; "
                  "for _ in $(seq 40); do head -c 10M /dev/zero >&3; sleep 0.1; done")
    wait_until(lambda: is_paused(lab))
    assert lab.await_event(action="disk")["resource"] == "disk"
