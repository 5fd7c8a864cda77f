"""A sealed network of namespaces on one bridge, with a tap."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

WORK = Path("/run/lab")
NETWORKS = ["10.10.0.0/16", "198.51.100.0/24", "203.0.113.0/24"]
RESOLVER = "10.10.0.53"
ENVIRONMENT = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "HOME": str(WORK), "LANG": "C.UTF-8"}
SCRATCH_MOUNTS = ["/run", "/var/log", "/var/lib/nginx"]


def run_sealed(module: str, arguments: list[str], seconds: int) -> int:
    """Run a module in new network, mount and process namespaces. All that it makes or starts ends with it."""
    unshare = ["unshare", "--net", "--mount", "--uts", "--pid", "--fork", "--mount-proc", "--kill-child"]
    command = ["timeout", "--signal=KILL", str(seconds), *unshare, sys.executable, "-m", module, *arguments]
    return subprocess.run(command, cwd=Path(__file__).parents[2], env=ENVIRONMENT, check=False).returncode


def is_sealed() -> bool:
    return os.getpid() == 1 and [name for _, name in socket.if_nameindex()] == ["lo"]


def shell(script: str) -> None:
    subprocess.run(["bash", "-ec", script], check=True)


class Host:
    """A namespace that holds `addresses`. It has routes to the lab's networks and no default route."""

    def __init__(self, name: str, *addresses: str) -> None:
        self.name, self.addresses, self.address = name, addresses, addresses[0]
        inside = f"ip netns exec {name}"
        shell(
            f"""ip netns add {name}
            {inside} sysctl -qw net.ipv6.conf.default.disable_ipv6=1
            ip link add to-{name} type veth peer name eth0 netns {name}
            ip link set to-{name} master lab up
            {inside} ethtool -K eth0 tx off tso off gso off >/dev/null
            ip -n {name} link set lo up
            ip -n {name} link set eth0 up
            for address in {" ".join(addresses)}; do ip -n {name} address add $address/32 dev eth0; done
            for network in {" ".join(NETWORKS)}; do ip -n {name} route add $network dev eth0; done"""
        )

    def start(self, script: str, seconds: float = 600) -> subprocess.Popen[bytes]:
        limit = ["timeout", "--kill-after=1", str(seconds)]
        with (WORK / "log").open("ab") as log:
            command = ["ip", "netns", "exec", self.name, *limit, "bash", "-c", script]
            return subprocess.Popen(command, cwd=WORK, stdin=subprocess.DEVNULL, stdout=log, stderr=log)

    def run(self, script: str, seconds: float = 30) -> int:
        return self.start(script, seconds).wait()

    def serve(self, script: str, port: int) -> None:
        """Start a server and wait until it listens."""
        self.start(script)
        if self.run(f"until ss -Hlntu 'sport = {port}' | grep -q .; do sleep 0.2; done"):
            raise RuntimeError(f"{script} did not start:\n{(WORK / 'log').read_text()}")


def replace_file(path: str, text: str) -> None:
    """Cover one of the machine's files, inside this mount namespace only."""
    cover = WORK / Path(path).name
    cover.write_text(text)
    shell(f"mount --bind {cover} {path}")


def build_network() -> None:
    if not is_sealed():
        raise SystemExit("The lab runs only in namespaces of its own: start it with python -m lab.live")
    for folder in SCRATCH_MOUNTS:
        shell(f"mount -t tmpfs -o mode=755 lab {folder}")
    WORK.mkdir()
    socket.sethostname("localhost")
    replace_file("/etc/resolv.conf", f"nameserver {RESOLVER}\n")
    replace_file("/etc/hosts", "127.0.0.1 localhost\n")
    shell(
        """sysctl -qw net.ipv6.conf.default.disable_ipv6=1
        ip link add lab type bridge mcast_snooping 0
        ip link set lab up"""
    )


@contextmanager
def tap() -> Iterator[Path]:
    """Record all that crosses the bridge."""
    path = WORK / "tap.pcap"
    command = ["tcpdump", "-i", "lab", "-n", "-Z", "root", "-B", "32768", "-c", "100000", "-w", str(path)]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as tcpdump:
        assert tcpdump.stderr
        tcpdump.stderr.readline()  # it says when it listens
        try:
            yield path
            time.sleep(1.5)  # the kernel hands packets over once a second
        finally:
            tcpdump.terminate()
            tcpdump.communicate()
