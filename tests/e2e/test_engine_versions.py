"""Engines that cannot be run here, played by a mock that answers as their documentation says."""
import contextlib

import pytest

from lab.stand_in import MockEngine

CONTAINERD = {"DriverStatus": [["driver-type", "io.containerd.snapshotter.v1"]]}


@pytest.fixture
def mock(lab):
    with contextlib.ExitStack() as cleanup:
        yield lambda **facts: cleanup.enter_context(MockEngine(lab, **facts))


@pytest.mark.parametrize("oldest, newest, spoken", [(24, 45, 45), (44, 52, 52), (40, 60, 52)])
def test_the_api_version_is_one_that_the_engine_takes(lab, mock, oldest, newest, spoken):
    engine = mock(oldest=oldest, newest=newest, **CONTAINERD)
    assert engine.END in lab.sh("true", "--memory", "1g").stderr
    (request,) = engine.created
    assert request.path == f"/v1.{spoken}/containers/create"
    assert request.json()["HostConfig"]["Memory"] == 1 << 30


@pytest.mark.parametrize("facts, advice", [
    ({"oldest": 12, "newest": 39}, "too old"),
    ({"SecurityOptions": []}, "seccomp"),
    ({"MemoryLimit": False}, "cannot enforce limits.memory"),
])
def test_an_engine_that_will_not_do_is_refused_before_anything_starts(lab, mock, facts, advice):
    engine = mock(**facts)
    for result in lab.sh("true", "-m", "1g"), lab.cli("docker", "run", "-m", "1g", "image"):
        assert result.status == 125 and advice in result.stderr
    assert not engine.created


def test_an_engine_with_no_tls_is_not_even_called(lab):
    result = lab.sh("true", env={"DOCKER_HOST": "tcp://stranger.example:80"})
    assert result.status == 125 and "no verified TLS" in result.stderr
    lab.stranger.assert_untouched()


@pytest.mark.parametrize("store, passed_on", [({}, [{"size": "9g"}]), (CONTAINERD, [])])
def test_storage_opt_is_refused_where_it_would_be_ignored(lab, mock, store, passed_on):
    engine = mock(**store)
    result = lab.cli("docker", "run", "--storage-opt", "size=9g", "image")
    assert (engine.END if passed_on else "would ignore it") in result.stderr
    assert [request.json()["HostConfig"]["StorageOpt"] for request in engine.created] == passed_on


def test_gpus_are_requested_only_when_the_line_asks(lab, mock):
    engine = mock(Runtimes={"nvidia": {}})
    lab.configure({"gpus": "all"})
    for flags in [], ["--gpus", "all"]:
        lab.cli("docker", "run", *flags, "image")
    without, with_gpus = (request.json()["HostConfig"] for request in engine.created)
    assert "DeviceRequests" not in without
    assert with_gpus["DeviceRequests"] == [
        {"Driver": "", "Count": -1, "Capabilities": [["gpu"]], "Options": {}}]


APPARMOR = {"SecurityOptions": ["name=apparmor", "name=seccomp,profile=builtin"]}


@pytest.mark.parametrize("sign", [{"DockerRootDir": "/var/snap/docker/common/var-lib-docker"},
                                  {"OperatingSystem": "Ubuntu Core 24"}])
def test_snaps_docker_is_named_with_the_remedy(lab, mock, sign):
    engine = mock(**APPARMOR, **sign)
    for result in lab.sh("true"), lab.cli("docker", "run", "image"), lab.cli("doctor"):
        assert result.status and "snap's Docker" in result.output and "snap remove" in result.output
    assert not engine.created


@pytest.mark.parametrize("facts", [APPARMOR, {"OperatingSystem": "Ubuntu Core 24"}])
def test_only_the_snap_under_apparmor_is_refused(lab, mock, facts):
    assert mock(**facts).END in lab.sh("true").stderr
