"""A real server and three site processes, on loopback. One site dials through a proxy."""

import json
import socket
import socketserver
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import pandas as pd
import psutil
import pytest
import tomli_w
from consortia import BRIEF, OUTCOMES, RESPONSE, keys_of, outcomes

import oncofed
from oncofed.errors import Refusal
from oncofed.federation.flare import launcher, link, outpost, settings
from oncofed.federation.in_process import InProcess
from oncofed.study.loading import load_study
from oncofed.training.conduct import conduct
from oncofed.workflow.sites import load_rehearsal

# One consortium serves all of these tests, so they belong in one worker.
pytestmark = pytest.mark.xdist_group("flare")

NAMES = ["St Mary's", "Universitätsspital Zürich", "Oslo"]


class Proxy(socketserver.StreamRequestHandler):
    """CONNECT, to the coordinator only."""

    def handle(self):
        target = self.rfile.readline().split()[1].decode()
        headers = b"".join(iter(lambda: self.rfile.readline().strip(), b""))
        assert target == self.server.coordinator and b"c2l0ZTpzZWNyZXQ=" in headers
        host, port = target.split(":")
        with suppress(OSError), socket.create_connection((host, int(port))) as onward:
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            threading.Thread(target=self.copy, args=[self.request, onward], daemon=True).start()
            self.copy(onward, self.request)

    def copy(self, source, sink):
        with suppress(OSError):
            while data := source.recv(2**16):
                sink.sendall(data)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)


class Live:
    def __init__(self, folder, stack):
        self.folder, self.stack = folder, stack
        self.port = launcher.free_ports(1)[0]
        self.coordinator = oncofed.Coordinator.create(folder / "hub", f"127.0.0.1:{self.port}")
        self.proxy = socketserver.ThreadingTCPServer(("127.0.0.1", 0), Proxy)
        self.proxy.daemon_threads, self.proxy.coordinator = True, f"127.0.0.1:{self.port}"
        threading.Thread(target=self.proxy.serve_forever, daemon=True).start()
        stack.callback(self.proxy.server_close)
        stack.callback(self.proxy.shutdown)
        self.matrix, sheet, responses = outcomes()
        self.members, self.sources = {}, {}
        for at, name in enumerate(NAMES):
            home, own = folder / f"private site {at}", sheet[sheet["hospital"] == f"hospital {at}"]
            member = self.members[name] = oncofed.Member.create(home, name)
            self.matrix.loc[own["sample_id"]].to_csv(home / "matrix.csv")
            own.to_csv(home / "samples.csv", index=False)
            mine = responses[responses["sample_id"].isin(own["sample_id"])]
            mine.to_csv(home / "responses.csv", index=False)
            self.sources[name] = {
                key: str(home / f"{key}.csv") for key in ("matrix", "samples", "responses")
            } | {"patient": "patient", "split": "split", "response": RESPONSE}
            proxy = f"http://site:secret@127.0.0.1:{self.proxy.server_address[1]}" * (at == 0)
            text = tomli_w.dumps({"proxy": proxy, "data": self.sources[name]})
            (home / "site.toml").write_text(text, encoding="utf-8")
            self.coordinator.admit(home / "application.json", folder / f"kit-{at}.json")
            member.join(folder / f"kit-{at}.json")
        self.sites = {}
        for name in NAMES:
            self.start_site(name)
        self.start_server()

    def start_site(self, name):
        command = [sys.executable, "-m", "oncofed", "site", "start", self.members[name].folder]
        self.sites[name] = self.stack.enter_context(subprocess.Popen(command))
        self.stack.callback(self.sites[name].terminate)

    def start_server(self):
        self.serving = self.stack.enter_context(ExitStack())
        self.server = self.serving.enter_context(self.coordinator.server())

    def approved(self, keys):
        path = self.folder / "proposal.json"
        proposal = self.coordinator.propose(keys, path, overwrite=True)
        for member in self.members.values():
            member.approve(path, proposal.digest)
        return proposal

    def submit(self, keys, out=None, watch=lambda text: None):
        deadline = time.monotonic() + 300

        def within_reason(text):
            assert time.monotonic() < deadline, text
            watch(text)

        return self.coordinator.submit(keys, out, watch=within_reason)

    def keys(self, task):
        return {**OUTCOMES[task], **BRIEF, "sites": self.sources}


@pytest.fixture(scope="module")
def live(tmp_path_factory):
    folder = tmp_path_factory.mktemp("live") / "a consortium"
    folder.mkdir()
    with pytest.MonkeyPatch.context() as patch, ExitStack() as stack:
        patch.setenv("SPY_FOLDER", str(folder))
        patch.setenv("PYTHONPATH", str(Path(__file__).with_name("spy")), prepend=":")
        patch.setenv("OMP_NUM_THREADS", "1")
        yield Live(folder, stack)


def eventually(find):
    deadline = time.monotonic() + 300
    while not (found := find()):
        assert time.monotonic() < deadline
        time.sleep(0.2)
    return found


def assert_same_predictions(deployed, rehearsed, matrix):
    ours, theirs = (oncofed.predict(run.model, matrix) for run in (deployed, rehearsed))
    pd.testing.assert_frame_equal(ours, theirs, atol=1e-4, rtol=0)


@pytest.mark.parametrize("task", ["survival", "drug-response"])
def test_a_deployment_predicts_as_its_rehearsal_does(live, task):
    keys = live.keys(task)
    live.approved(keys)
    assert_same_predictions(live.submit(keys), oncofed.run(keys, baselines=False), live.matrix)


def test_a_study_outlives_a_killed_site_and_a_killed_server_and_tells_no_secret(live):
    keys, heard, peers = live.keys("classification"), [], set()
    proposal = live.approved(keys)

    def watch(text):
        first = text not in heard
        heard.append(text)
        if first and text.startswith("Request 12 "):
            peers.update(open_connections(live))
            live.sites["Oslo"].kill()
        elif first and text.startswith("Request 20 "):
            live.server.kill()
        elif first and text.startswith("Waiting for the server"):
            live.serving.close()
            live.start_server()
        elif text == "Waiting for Oslo." and live.sites["Oslo"].poll() is not None:
            assert live.coordinator.status().connected == {name: name != "Oslo" for name in NAMES}
            live.start_site("Oslo")

    deployed = live.submit(keys, live.folder / "out", watch)
    assert "Waiting for Oslo." in heard and any("the server" in text for text in heard)
    assert_same_predictions(deployed, oncofed.run(keys, baselines=False), live.matrix)
    assert "pooled" not in json.loads((live.folder / "out" / "results.json").read_text())

    for name, member in live.members.items():
        own = member.folder / "studies" / proposal.digest[:12]
        assert oncofed.predict(own / "model", live.matrix).equals(
            oncofed.predict(deployed.model, live.matrix)
        )
        results = json.loads((own / "results.json").read_text(encoding="utf-8"))
        disclosed = deployed.results.sites[name].federated["accuracy"].value
        assert results["federated"]["accuracy"]["value"] == disclosed
        assert 0 <= results["local"][name]["accuracy"]["value"] <= 1
        assert "What joining gained" in (own / "report.html").read_text(encoding="utf-8")
        assert member.audit().history(proposal.digest).state == "finished"

    # Everything that reached the server, FLARE's own traffic included.
    frames = (live.folder / "frames").read_bytes()
    assert b"P0007" in frames and b"type 2" in frames
    for secret in b"sample-0", b"patient-0", b"private site", b"Traceback":
        assert secret not in frames
    plain = unmasked_vectors(keys)
    assert len(plain) > 30 and not any(vector in frames for vector in plain)

    # gRPC's sockets are seen by the system, and all others by Python.
    proxy = live.proxy.server_address[1]
    assert peers == {(name, proxy if name == NAMES[0] else live.port) for name in NAMES}
    used = [json.loads(line) for line in (live.folder / "addresses").read_text().splitlines()]
    programs = {"oncofed", "server_train", "runner_process", "client_train", "worker_process"}
    assert {program for program, *_ in used} == programs
    assert {host for _, _, host, _ in used} == {"127.0.0.1"}


def open_connections(live):
    """Each site's remote ports, apart from those between its own processes."""
    for name, site in live.sites.items():
        family = [psutil.Process(site.pid), *psutil.Process(site.pid).children(recursive=True)]
        sockets = []
        for process in family:
            with suppress(psutil.NoSuchProcess):
                sockets += process.net_connections()
        own = {one.laddr.port for one in sockets}
        ends = {end.ip for one in sockets for end in (one.laddr, one.raddr) if end}
        assert ends <= {"127.0.0.1", "::ffff:127.0.0.1"}
        yield from (
            (name, one.raddr.port) for one in sockets if one.raddr and one.raddr.port not in own
        )


def unmasked_vectors(keys):
    found = []

    class Recording(InProcess):
        def exchange(self, number, request):
            for site, answer in super().exchange(number, request):
                if answer.vector is not None and (answer.vector != 0).sum() > 2:
                    found.append(answer.vector.tobytes())
                yield site, answer

    study = load_study(keys)
    conduct(Recording(load_rehearsal(study).sites, study), study)
    return found


def test_a_job_with_code_is_refused_and_logged(live):
    identities = [one.identity for one in live.coordinator.consortium.members.values()]
    apps = {"server": settings.server_app(""), "site": settings.SITE_APP | {"custom/a.py": "1"}}
    eventually(lambda: all(live.coordinator.status().connected.values()))
    with closing(link.Server(live.coordinator.folder / "flare")) as server:
        job = server.call("submit", identities, apps)
        outcome = eventually(lambda: server.call("outcome", job))
    assert outcome.count("this site runs no shipped code") == 3
    assert not list(live.folder.glob("private site */flare/*/app_*/custom/a.py"))
    eventually(lambda: live.members["Oslo"].audit().history("").refusals)


def test_a_wrong_certificate_is_named(live, tmp_path):
    address = f"127.0.0.1:{live.port}"
    other = oncofed.Coordinator.create(tmp_path / "other", address)
    stranger = oncofed.Member.create(tmp_path / "stranger", "Stranger")
    other.admit(stranger.folder / "application.json", tmp_path / "kit.json")
    stranger.join(tmp_path / "kit.json")
    (stranger.folder / "site.toml").write_text('proxy = ""')
    with pytest.raises(Refusal, match="has the wrong certificate"):
        stranger.start()

    # The other way round: the site trusts the server, which did not issue its certificate.
    workspace = stranger.folder / "flare"
    (workspace / "startup" / "rootCA.pem").write_text(live.coordinator.consortium.authority)
    assert "certificate" in outpost.probe(workspace, address, None).lower()


def test_a_site_has_no_shell_and_no_reports(tmp_path):
    (tmp_path / "topics.py").write_text(
        "from nvflare.private.fed.client.client_req_processors import ClientRequestProcessors\n"
        "print([one.get_topics() for one in ClientRequestProcessors.request_processors])"
    )
    with launcher.launch("topics", [], tmp_path, **{launcher.SITE_SOCKET: ""}) as process:
        process.wait()
    topics = (tmp_path / "flare.log").read_text()
    assert "train.deploy" in topics and "sys." not in topics


def test_the_dress_rehearsal_takes_two_sites_dealt_from_one_table(tmp_path):
    keys = keys_of(sites=2)
    dressed = oncofed.run(keys, tmp_path / "out", engine="flare", baselines=False)
    assert_same_predictions(dressed, oncofed.run(keys, baselines=False), keys["data"]["matrix"])
