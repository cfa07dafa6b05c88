"""The scenario of `deployment_faults`. This process's new namespace is the coordinator's."""

import json
import re
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import tomli_w

import oncofed
from benchmarks.flare import SITES, largest_difference, wait_until
from oncofed.data import synthetic

# Addresses reserved for documentation. Site N has .N1 on its link, and the coordinator .N0.
HUB, PORT = "192.0.2.200", 8443

# A hospital's firewall: nothing comes in, and only the coordinator can be reached.
FIREWALL = f"""
table inet site {{
  counter stray {{}}
  chain in {{ type filter hook input priority 0; policy drop;
    iif lo accept; ct state established accept; }}
  chain out {{ type filter hook output priority 0; policy drop;
    oif lo accept; ip daddr {HUB} tcp dport {PORT} accept;
    meta l4proto {{ tcp, udp }} counter name stray; }}
}}"""
PARTITION = """
table inet cut {
  chain in { type filter hook input priority 0; iifname link1 drop; }
  chain out { type filter hook output priority 0; oifname link1 drop; }
}"""


def call(*words, text=None):
    return subprocess.run(words, input=text, check=True, text=True, stdout=subprocess.PIPE).stdout


def new_namespace(at, stack):
    """Link a new namespace to this one. Returns the words that run a command in it."""
    command, pipe = ["unshare", "--net", "sh", "-c", "echo; cat"], subprocess.PIPE
    holder = stack.enter_context(subprocess.Popen(command, stdin=pipe, stdout=pipe))
    holder.stdout.readline()
    inside, near, far = ["nsenter", f"--net=/proc/{holder.pid}/ns/net"], 10 * at + 10, 10 * at + 11
    outer = [
        f"link add link{at} type veth peer name uplink netns {holder.pid}",
        f"address add 192.0.2.{near}/31 dev link{at}",
        f"link set link{at} up",
    ]
    inner = [
        "link set lo up",
        f"address add 192.0.2.{far}/31 dev uplink",
        "link set uplink up",
        f"route add default via 192.0.2.{near}",
    ]
    call("ip", "-batch", "-", text="\n".join(outer))
    call(*inside, "ip", "-batch", "-", text="\n".join(inner))
    call(*inside, "nft", "-f", "-", text=FIREWALL)
    return inside


def found(folder):
    """The coordinator, with an approved study in `study.toml`, and the whole matrix."""
    matrix, sheet = synthetic.consortium(samples=600, proteins=300)
    hub, sources = oncofed.Coordinator.create(folder / "hub", f"{HUB}:{PORT}"), {}
    members = [oncofed.Member.create(folder / f"site{at}", f"site {at}") for at in range(SITES)]
    for at, member in enumerate(members):
        own = sheet[sheet["cohort"].str[-2:].astype(int) % SITES == at]
        files = {key: str(member.folder / f"{key}.csv") for key in ("matrix", "samples")}
        matrix.loc[own["sample_id"]].to_csv(files["matrix"])
        own.to_csv(files["samples"], index=False)
        sources[member.name] = files | {"patient": "patient_id", "scale": "log2"}
        settings = {"proxy": "", "data": sources[member.name]}
        (member.folder / "site.toml").write_text(tomli_w.dumps(settings))
        hub.admit(member.folder / "application.json", folder / f"kit{at}.json")
        member.join(folder / f"kit{at}.json")
    study = {"task": "classification", "label": "cancer_type", "sites": sources}
    (folder / "study.toml").write_text(tomli_w.dumps(study))
    proposal = hub.propose(folder / "study.toml", folder / "proposal.json")
    for member in members:
        member.approve(folder / "proposal.json", proposal.digest)
    return hub, hub.folder / "studies" / proposal.digest[:12] / "status.txt", matrix


def scenario(folder, stack):
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "run this in a new namespace"
    call("ip", "-batch", "-", text=f"link set lo up\naddress add {HUB}/32 dev lo")
    hub, status, matrix = found(folder)
    namespaces = [new_namespace(at, stack) for at in range(SITES)]

    def start(*words, inside=()):
        command = [*inside, sys.executable, "-m", "oncofed", *words]
        process = stack.enter_context(subprocess.Popen(command, stdout=subprocess.DEVNULL))
        stack.callback(process.terminate)
        return process

    def start_site(at):
        return start("site", "start", folder / f"site{at}", inside=namespaces[at])

    def start_coordinator():
        submit = "submit", hub.folder, folder / "study.toml", "--out", folder / "deployed"
        return start("coordinator", "start", hub.folder), start("coordinator", *submit)

    def said():
        return status.read_text() if status.exists() else ""

    def request():
        match = re.search(r"Request (\d+)", said())
        return int(match[1]) if match else 0

    sites, (server, submit), seconds = list(map(start_site, range(SITES))), start_coordinator(), {}

    wait_until(lambda: request() >= 15)
    call("nft", "-f", "-", text=PARTITION)
    seconds["a cut link is named after"] = wait_until(lambda: "Waiting for site 1." in said())
    call("nft", "delete", "table", "inet", "cut")
    seconds["going on, once it is mended, takes"] = wait_until(request)

    wait_until(lambda: request() >= 30)
    sites[2].kill()
    seconds["a killed site is named after"] = wait_until(lambda: "Waiting for site 2." in said())
    start_site(2)
    seconds["going on, once it is started, takes"] = wait_until(request)

    wait_until(lambda: request() >= 45)
    for process in server, submit:
        process.kill()
        process.wait()
    last = said()
    server, submit = start_coordinator()
    resumed = wait_until(lambda: said() != last and request())
    seconds["going on, once a killed coordinator is started, takes"] = resumed
    assert submit.wait(300) == 0

    oncofed.run(folder / "study.toml", folder / "rehearsed", baselines=False)
    counters = (call(*one, "nft", "list", "counter", "inet", "site", "stray") for one in namespaces)
    return {
        "seconds": seconds,
        "difference": largest_difference(folder / "deployed", folder / "rehearsed", matrix),
        "stray": sum(int(re.search(r"packets (\d+)", text)[1]) for text in counters),
    }


if __name__ == "__main__":
    with ExitStack() as everything:
        print(json.dumps(scenario(Path(sys.argv[1]), everything)))
