"""Asking the engine for GPUs, and a file that stands in for one."""
import os
import re

import pytest

from demo.web import Response
from lab.stand_in import MockEngine, Relay

VIDEO_GROUP = 4444


@pytest.mark.parametrize("wanted", ["all", "2", '"device=0,1"'])
def test_gpus_are_asked_for_as_the_docker_cli_asks(lab, wanted):
    with MockEngine(lab, oldest=41, Runtimes={"nvidia": {}}) as engine:
        lab.sh("true", "--gpus", wanted)
        lab.docker("run", "--gpus", wanted, "claude-sandbox")
        lab.host(lab.cli("args", "--gpus", wanted).ok())
    requests = [request.json() for request in engine.created]
    ours, dockers, pasted = ({key: value for key, value in request.items() if value}
                             for each in requests
                             for request in each["HostConfig"]["DeviceRequests"])
    assert ours == dockers == pasted and ours["Capabilities"] == [["gpu"]]
    assert not requests[0]["HostConfig"]["CapAdd"]
    assert "NVIDIA_VISIBLE_DEVICES=void" not in requests[0]["Env"]


def test_no_gpus_outranks_an_images_own_wish(lab):
    with MockEngine(lab, Runtimes={"nvidia": {}}) as engine:
        lab.sh("true", "--gpus", "none")
    assert "NVIDIA_VISIBLE_DEVICES=void" in engine.created[0].json()["Env"]


class TestGpu:
    """The device is a plain file, which only the launcher's own mount namespace has in /dev."""

    OPEN = "if (exec 3<>/dev/nvidiactl) 2>/dev/null; then echo opened; else echo closed; fi"

    @pytest.fixture
    def device(self, lab):
        device = lab.write(lab.folder / "nvidiactl", "", 0o660)
        os.chown(device, 0, VIDEO_GROUP)
        return device

    @pytest.fixture
    def offered(self, lab, device):
        def bind_device(host_config):
            if host_config.pop("DeviceRequests", None):
                host_config["Binds"] = [f"{device}:/dev/nvidiactl"]

        with Relay(lab, bind_device, Runtimes={"nvidia": {}}):
            yield

    def cli(self, lab, device, *words):
        return lab.cli_after_mounts("mount -t tmpfs none /dev; mknod -m 666 /dev/null c 1 3; "
                                    f"cp -p {device} /dev", *words)

    def run(self, lab, device, *flags):
        return self.cli(lab, device, "run", *flags, "--", "bash", "-c", self.OPEN)

    def test_the_user_gets_the_devices_group(self, lab, device, offered):
        result = self.run(lab, device)
        assert result.ok() == "opened\n" and re.search("GPU +on", result.stderr)

    def test_a_device_that_will_not_open_is_not_called_on(self, lab, device, offered):
        device.chmod(0o600)
        result = self.run(lab, device)
        assert result.ok() == "closed\n" and not re.search("GPU +on", result.stderr)
        assert "cannot open the GPU" in result.stderr

    def test_it_can_be_turned_off(self, lab, device, offered):
        result = self.run(lab, device, "--gpus", "none")
        assert result.ok() == "closed\n" and "GPU" not in result.stderr

    @pytest.mark.parametrize("flags, status", [([], 0), (["--gpus", "all"], 125)])
    def test_an_engine_that_cannot_offer_it_gets_the_remedy(self, lab, device, flags, status):
        result = self.run(lab, device, *flags)
        assert result.status == status and not re.search("GPU +on", result.stderr)
        assert "install the NVIDIA Container Toolkit" in result.stderr

    @pytest.mark.parametrize("version, too_old", [("4.9.3", True), ("5.3.2", True),
                                                  ("5.4.0", False), ("5.10.1", False)])
    def test_a_podman_that_would_drop_the_request_is_named(self, lab, device, version, too_old):
        with MockEngine(lab, ServerVersion=version) as engine:
            engine.route("/_ping", lambda request: Response(
                "OK", 200, {"Api-Version": "1.44", "Libpod-API-Version": version}))
            for result in self.run(lab, device, "--gpus", "all"), self.cli(lab, device, "doctor"):
                assert ("Podman before 5.4" in result.output) == too_old
