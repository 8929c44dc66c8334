"""The volume behind a large ignored folder, on the real engine."""
import os
import signal

import pytest

from lab import wait_until


@pytest.mark.parametrize("end", [None, signal.SIGTERM, signal.SIGKILL])
def test_any_path_works_and_the_volume_goes_with_the_session(lab, end):
    lab.write(".gitignore", "/data*\n")
    corpus = lab.write("data a,ro,addr=x:b\\c,/corpus", "start")
    os.truncate(corpus, 50 << 30)
    session = lab.session()
    (volume,) = [mount["Name"] for mount in lab.inspect()["Mounts"] if mount["Type"] == "volume"]
    assert session.sh("cd data*; head -c 5 corpus; echo new >new").ok() == "start"
    wait_until((corpus.parent / "new").exists)
    if end:
        session.signal(end)
        session.wait()
    else:
        session.finish().ok()
    wait_until(lambda: volume not in lab.docker("volume", "ls", "-q").ok())
