"""How the user hears of an alert: the terminal, the desktop, a webhook and a command."""
import shlex
import threading

from lab import Response, wait_until

PATH = "/services/made-up-secret-path"
WEBHOOK = f"https://hooks.example{PATH}"
DESTROY = "rm -rf /"  # an ALERT, and harmless: rm refuses the root


def serve_webhook(lab, handler=lambda request: "ok", **settings):
    lab.configure({"monitor": {"webhook": WEBHOOK}, **settings})
    return lab.serve("hooks.example", handler)


def texts(site):
    return [request.json()["text"] for request in site.requests]


def test_the_webhook_gets_alerts_as_plain_text_and_the_final_hash(lab):
    site = serve_webhook(lab)
    hostile = shlex.quote("<!channel>\x1b[2J\n&")
    result = lab.sh(f"git remote add a b; {DESTROY} {hostile}")
    wait_until(lambda: len(site.requests) == 2)
    (alert,) = [text for text in texts(site) if "command.destroy" in text]
    assert r"&lt;!channel&gt;\x1b[2J\n&amp;" in alert and lab.sessions()[0] in alert
    assert any(text.endswith(lab.events()[-1]["hash"]) for text in texts(site))
    assert not any("git.remote" in text for text in texts(site))
    assert all(request.path == PATH and request.json()["unfurl_links"] is False
               for request in site.requests)
    assert PATH not in result.output + "".join(log.read_text() for log in lab.log_dir().iterdir())


def test_a_flood_of_alerts_is_folded(lab):
    site = serve_webhook(lab)
    lab.write("flood.sh", f"for i in $(seq 100); do {DESTROY} $i; {DESTROY} $i; done")
    summary = lab.sh("sh flood.sh").stderr
    alerts = lab.events(rule="command.destroy")
    assert sum(alert.get("repeats", 1) for alert in alerts) == 200
    assert len(alerts) < 70
    wait_until(lambda: any("more; see `claude-sandbox logs" in text for text in texts(site)))
    wait_until(lambda: any("200 ALERT." in text for text in texts(site)))
    assert "; 200 ALERT" in summary and len(site.requests) < 12


def test_a_dead_webhook_holds_nothing_up(lab):
    released = threading.Event()
    site = serve_webhook(lab, lambda request: released.wait(60) and "late")
    try:
        session = lab.session()
        session.sh(DESTROY)
        wait_until(lambda: site.requests)
        assert session.sh("echo going on").ok() == "going on\n"
        result = session.finish()
    finally:
        released.set()
    assert result.status == 0
    assert "monitor.webhook may not have arrived: it has not answered yet" in result.stderr


def test_a_refusing_webhook_is_reported_without_its_url(lab):
    site = serve_webhook(lab, lambda request: Response("no", 404))
    result = lab.sh("true")
    wait_until(lambda: site.requests)
    assert result.status == 0
    assert "monitor.webhook may not have arrived" in result.stderr and PATH not in result.stderr


def test_the_webhook_trusts_the_ca_file_and_nothing_unknown(lab):
    site = serve_webhook(lab)
    lab.sh("true", env={"SSL_CERT_FILE": None}).ok()
    wait_until(lambda: site.connections)
    lab.configure({"monitor": {"webhook": WEBHOOK}, "network": {"ca_file": str(lab.ca_file)}})
    lab.sh("true", env={"SSL_CERT_FILE": None}).ok()
    wait_until(lambda: site.requests)
    assert [lab.sessions()[1] in text for text in texts(site)] == [True]


def test_the_webhook_goes_through_the_proxy(lab):
    proxy = lab.serve("proxy.example", lambda request: "ok")
    lab.configure({"monitor": {"webhook": f"http://hooks.example{PATH}"},
                   "network": {"proxy": "http://proxy.example:80"}})
    lab.sh("true").ok()
    wait_until(lambda: proxy.requests)
    assert proxy.requests[0].target == f"http://hooks.example{PATH}"


def test_the_desktop_and_the_users_command_are_told(lab):
    desktop, mail = lab.home / "desktop", lab.home / "mail"
    tool = lab.write(lab.home / "bin/notify-send", f'#!/bin/sh\necho "$@" > {desktop}\n', 0o755)
    lab.configure({"monitor": {"command": ["tee", str(mail)]}})
    lab.sh(f"{DESTROY} '<b>$(id)'",
           env={"DISPLAY": ":made-up", "PATH": f"{tool.parent}:{lab.env['PATH']}"})
    wait_until(lambda: all(path.exists() and path.read_text() for path in (desktop, mail)))
    assert "&lt;b&gt;$(id)" in desktop.read_text()
    assert "ALERT command.destroy" in mail.read_text() and "<b>$(id)" in mail.read_text()


def test_a_notify_send_that_is_linked_into_the_project_is_passed_over(lab):
    told = lab.home / "told"
    planted = lab.write("notify-send", f"#!/bin/sh\necho planted >{told}\n", mode=0o755)
    lab.write(lab.home / "bin/notify-send", f"#!/bin/sh\necho own >{told}\n", mode=0o755)
    (lab.mkdir(lab.home / "links") / "notify-send").symlink_to(planted)
    lab.sh(DESTROY, env={"DISPLAY": ":made-up",
                         "PATH": f"{lab.home}/links:{lab.home}/bin:/usr/bin:/bin"})
    assert wait_until(lambda: told.exists() and told.read_text()) == "own\n"


def test_a_terminal_gets_the_bell_and_no_text(lab):
    terminal = lab.pty("run", "--", "bash", "-c", f"{DESTROY} 2>/dev/null; read -r; echo over")
    wait_until(lambda: "\a" in terminal.raw)
    terminal.send("\n")
    terminal.expect("over")
    assert "command.destroy" not in terminal.stdout.partition("over\r\n")[0]
    assert terminal.wait().status == 0
