"""Signing in, against a real issuer."""
import concurrent.futures
import re
import stat
import subprocess
import time
from urllib.parse import unquote

import pytest

from harness import eventually
from harness.browser import Browser
from harness.issuer import CLIENT, Issuer
from harness.jobs import pytorch
from harness.lab import programs

pytestmark = pytest.mark.patient
# A token lasts for this many seconds, and the tests sleep until one needs refreshing.
LIFE = 4


@pytest.fixture
def issuer(fleet):
    def start(scheme):
        started.append(Issuer(fleet.folder, f"{scheme}://127.0.0.1:{fleet.port}/", LIFE))
        started[0].add_user("ada", "vision-people")
        started[0].add_user("stranger", "visitors")
        # Glewlwyd refreshes only access tokens, whose audience is their scope.
        login = {"clientId": CLIENT, "scope": "openid", "token": "access"}
        claims = {"audience": "openid", "usernameClaim": "user", "groupsClaim": "group"}
        groups = [{"group": "vision-people", "team": "vision"}]
        fleet.config = {"oidc": {"issuer": started[0].url, **claims, "login": login, "groups": groups}}
        (fleet.start_secure_gateway if scheme == "https" else fleet.start_gateway)()
        fleet.cli("team", "create", "vision")
        eventually(lambda: fleet.answers(fleet.url + "/login"))
        fleet.token, fleet.namespace = "", "vision"
        return started[0]

    started = []
    yield start
    for each in started:
        each.stop()


def log_in(fleet, issuer, user):
    command = fleet.start_cli("login")
    issuer.consent(user, eventually(lambda: re.search(r"Open (\S+)", command.output()))[1])
    return command.wait(20), command.output()


def test_the_command_signs_in_refreshes_and_serves_kubectl(fleet, issuer):
    issuer = issuer("https")
    assert "muster login" in fleet.cli("get", status=1).stderr
    status, output = log_in(fleet, issuer, "stranger")
    assert status == 1 and "none of the token's groups" in output
    assert log_in(fleet, issuer, "ada")[1].endswith("signed in as oidc:ada, with the role user\n")
    assert stat.S_IMODE((fleet.folder / "muster/login.json").stat().st_mode) == 0o600
    first, kubeconfig = fleet.cli("token", "print").stdout, fleet.folder / "kubeconfig"
    kubeconfig.write_text(fleet.cli("kubeconfig").stdout)
    assert first.strip() not in kubeconfig.read_text()

    # Each refresh token works once.
    time.sleep(LIFE)
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        assert all("vision" in result.stdout for result in pool.map(fleet.cli, ["whoami"] * 4))
    fleet.token = fleet.cli("token", "print").stdout.strip()
    job = fleet.submit(pytorch("mine"))
    assert (job["queue"], job["submitter"]) == ("vision", "oidc:ada") and fleet.token != first.strip()
    fleet.token = ""
    time.sleep(LIFE / 2)
    kubectl = [programs("kubernetes") / "kubectl", "--kubeconfig", kubeconfig, "--cache-dir", fleet.folder / "cache"]
    assert b"mine" in subprocess.check_output([*kubectl, "get", "pytorchjobs"], env=fleet.environment())

    fleet.call("GET", "/login")
    fleet.call("POST", "/login/token", 401, json={"refreshToken": "made & up"})
    assert fleet.call("POST", "/login/device")["userCode"]
    fleet.cli("logout")
    fleet.cli("whoami", status=1)


def test_the_dashboard_signs_in_by_the_code_flow_and_stays_signed_in(fleet, issuer):
    issuer, browser = issuer("http"), Browser(fleet)
    try:
        browser.driver.get(fleet.url + "/?state=planted&code=x")
        browser.sees("was not begun in this tab")
        browser.open("queues")
        browser.press("Sign in with your account")
        # The issuer sends it on to a sign-in page, and that back to the request.
        asked = unquote(eventually(lambda: re.search("callback_url=([^&]+)", browser.driver.current_url))[1])
        assert "code_challenge_method=S256" in asked
        browser.driver.get(issuer.consent("ada", asked))
        browser.sees("oidc:ada (user)", "vision")
        assert browser.driver.current_url == fleet.url + "/#/queues"
        time.sleep(LIFE + 1)
        browser.press("Jobs")
        browser.driver.refresh()
        browser.sees("oidc:ada (user)")
        assert not browser.faults()
    finally:
        browser.driver.quit()
