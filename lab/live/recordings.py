"""Short recordings of Debian's test tools and ordinary clients, each aimed at a host of the lab."""

import json
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from lab import corpus
from lab.live import services
from lab.live.network import RESOLVER, WORK, Host, build_network, tap
from lab.live.reading import cut, frames
from lab.live.services import PASSWORD, SSH, SSH_OPTIONS, USER

CLIENT, SERVER, SITE = "10.10.2.11", "10.10.1.20", "app.corp.example"
FLEET = [f"10.10.1.{number}" for number in range(20, 68)]  # the server's namespace holds them all
ZONE, FAR_END = "t.mossy-relay.test", "10.99.0.1"  # the far end is the server's tun device
FEWEST_PACKETS = 40
NMAP = "nmap -n --disable-arp-ping"
LOGIN = f"-l {USER} -P passwords"
URL = f"http://{SERVER}"


def firewall(host: Host) -> None:
    rules = "ct state established accept; tcp dport { 22, 80 } accept"
    chain = f"chain input {{ type filter hook input priority 0; policy drop; {rules}; }}"
    if host.run(f"echo 'table ip lab {{ {chain}; }}' | nft -f -"):
        raise RuntimeError((WORK / "log").read_text())


def iperf(host: Host) -> None:
    host.serve("iperf3 -s", 5201)


def iodine(host: Host) -> None:
    host.serve(f"iodined -f -c -P lab {FAR_END} {ZONE}", 53)


def dns2tcp(host: Host) -> None:
    (WORK / "dns2tcpd.conf").write_text(f"listen = {SERVER}\ndomain = {ZONE}\nresources = web:127.0.0.1:80\n")
    host.serve("dns2tcpd -F -f dns2tcpd.conf", 53)


def ptunnel(host: Host) -> None:
    host.start("ptunnel-ng -r127.0.0.1 -R22")


@dataclass(frozen=True)
class Recording:
    """The client runs `script` for at most `seconds`. The server runs nginx and sshd, and what `extra` starts."""

    family: str
    script: str
    extra: Callable[[Host], None] | None = None
    seconds: int = 20


def repeat(count: int, script: str, pause: float) -> str:
    return f"for n in $(seq {count}); do {script}; sleep {pause}; done"


def slow(options: str, path: str = "/") -> Recording:
    return Recording("slow-dos", f"slowhttptest {options} -c 100 -r 50 -l 25 -u {URL}{path}", seconds=30)


RECORDINGS = {
    "nmap-syn": Recording("scan", f"{NMAP} -Pn -sS --top-ports 400 {SERVER}"),
    "nmap-connect": Recording("scan", f"{NMAP} -Pn -sT --top-ports 300 {SERVER}"),
    "nmap-filtered": Recording("scan", f"{NMAP} -Pn -sS -F {SERVER}", firewall),
    "nmap-xmas": Recording("scan", f"{NMAP} -Pn -sX -F {SERVER}"),
    "nmap-udp": Recording("scan", f"{NMAP} -Pn -sU --top-ports 25 {SERVER}"),
    "nmap-polite": Recording("scan", f"{NMAP} -Pn -sS -T2 --top-ports 40 {SERVER}"),
    "nmap-versions": Recording("scan", f"{NMAP} -Pn -sV -O -F {SERVER}", services.ftp, 30),
    "nmap-sweep": Recording("scan", f"{NMAP} -Pn -sS -p 22,445 {' '.join(FLEET)}"),
    "nmap-ping-sweep": Recording("scan", f"{NMAP} -sn {' '.join(FLEET)}"),
    "netcat-scan": Recording("scan", f"nc -nz {SERVER} 1-200"),
    "hydra-ssh": Recording("brute-force", f"hydra -I -t 8 {LOGIN} ssh://{SERVER}", seconds=90),
    "hydra-ftp": Recording("brute-force", f"hydra -I {LOGIN} ftp://{SERVER}", services.ftp, 30),
    "hydra-redis": Recording("brute-force", f"hydra -I -t 4 -P passwords redis://{SERVER}", services.redis),
    "hydra-basic": Recording("brute-force", f"hydra -I {LOGIN} http-get://{SERVER}/private"),
    "hydra-form": Recording(
        "brute-force", f"hydra -I {LOGIN} {SERVER} http-post-form '/login:u=^USER^&p=^PASS^:failed'"
    ),
    "medusa-ssh": Recording("brute-force", f"medusa -h {SERVER} -u {USER} -P passwords -M ssh -t 4", seconds=30),
    "medusa-ftp": Recording("brute-force", f"medusa -h {SERVER} -u {USER} -P passwords -M ftp -t 6", services.ftp),
    "ncrack-ftp": Recording("brute-force", f"ncrack --user {USER} -P passwords ftp://{SERVER},CL=10", services.ftp),
    "dirb": Recording("web-attack", f"dirb {URL} words -r -S"),
    "gobuster": Recording("web-attack", f"gobuster dir -q -u {URL} -w words"),
    "ffuf": Recording("web-attack", f"ffuf -s -t 20 -p 0.1 -u {URL}:8080/FUZZ -w words"),
    "sqlmap": Recording("web-attack", f"sqlmap --batch -u '{URL}/item?id=1' --level 2", seconds=25),
    "nmap-http-enum": Recording("web-attack", f"{NMAP} -Pn -p 80 --script http-enum {SERVER}"),
    "slowhttptest-headers": slow("-H -i 5"),
    "slowhttptest-body": slow("-B -i 4 -s 8192", "/upload"),
    "slowhttptest-read": slow("-X -w 16 -y 256 -n 3 -z 16", "/update.bin"),
    "hping-syn": Recording("flood", f"hping3 -qn -S -p 80 -c 1000 -i u300 {SERVER}"),
    "hping-ack": Recording("flood", f"hping3 -qn -A -p 443 -c 600 -i u1000 {SERVER}"),
    "hping-udp": Recording("flood", f"hping3 -qn --udp -p 5000 -d 600 -c 700 -i u300 {SERVER}"),
    "hping-icmp": Recording("flood", f"hping3 -qn --icmp -d 200 -c 2000 -i u200 {SERVER}"),
    "ping-flood": Recording("flood", f"ping -qn -f -c 2000 {SERVER}"),
    "ab": Recording("flood", f"ab -q -n 500 -c 50 {URL}/"),
    "ab-keep-alive": Recording("flood", f"ab -q -k -n 1500 -c 40 {URL}/api"),
    "iodine": Recording(
        "tunnel",
        f"iodine -f -r -P lab {SERVER} {ZONE} & sleep 6; " + repeat(8, f"curl -sm2 http://{FAR_END}/page$n.html", 1),
        iodine,
    ),
    "iodine-txt": Recording(
        "tunnel",
        f"iodine -f -r -T TXT -m 200 -P lab {SERVER} {ZONE} & sleep 6; "
        f"{SSH} {FAR_END} 'cat >/dev/null' <words; sleep 5",
        iodine,
    ),
    "dns2tcp": Recording(
        "tunnel",
        f"dns2tcpc -z {ZONE} -r web -l 2080 {SERVER} & sleep 2; "
        + repeat(8, "curl -sm2 127.0.0.1:2080/page$n.html", 1),
        dns2tcp,
    ),
    "ptunnel": Recording(
        "tunnel",
        f"ptunnel-ng -p{SERVER} -l2022 -r127.0.0.1 -R22 & sleep 2; "
        + repeat(3, f"{SSH} -p 2022 127.0.0.1 cat ../words", 2),
        ptunnel,
    ),
    "wget-crawl": Recording("", f"wget -q -r -l 9 -P crawl http://{SITE}/"),
    "wget-polite-crawl": Recording("", f"wget -q -r -l 9 -P crawl -w 0.2 --random-wait --no-http-keep-alive {SITE}"),
    "curl-pages": Recording("", repeat(40, f"curl -sk https://{SITE}/page$n.html", 0.2)),
    "curl-health": Recording("", repeat(14, f"curl -s {URL}/api/health", 2), seconds=30),
    "iperf-tcp": Recording("", f"iperf3 -c {SERVER} -t 3 -P 3 -b 2M", iperf),
    "iperf-udp": Recording("", f"iperf3 -c {SERVER} -t 4 -u -b 8M", iperf),
    "traceroute": Recording("", f"traceroute {SITE}; traceroute -I {SITE}; ping -c 10 {SITE}"),
    "rsync": Recording("", repeat(3, f"rsync -a -e '{SSH}' site/ {SITE}:copy", 2)),
    "scp": Recording("", repeat(15, f"scp {SSH_OPTIONS} -i user_key site/page$n.html {USER}@{SITE}:", 0.5)),
    "ftp-mirror": Recording("", f"wget -q -P ftp 'ftp://{USER}:{PASSWORD}@{SERVER}/page*'", services.ftp),
    "redis-cli": Recording("", repeat(60, f"redis-cli -h {SERVER} -a {PASSWORD} incr n$n", 0.1), services.redis),
    "fping": Recording("", f"fping -q -c 8 -p 2000 {' '.join(FLEET[:30])}"),
    "dig": Recording("", repeat(50, f"dig web$n.{SITE}; dig -x 10.10.1.$n", 0.1)),
}


def record(folder: Path, name: str) -> dict[str, str]:
    recording = RECORDINGS[name]
    build_network()
    services.prepare()
    services.passwords(120)
    # Only these tools need more than one address to aim at.
    server = Host("server", *(FLEET if FLEET[1] in recording.script else [SERVER]))
    client = Host("client", CLIENT)
    services.dns(Host("resolver", RESOLVER), {SITE: SERVER})
    for start in filter(None, (services.web, services.ssh, recording.extra)):
        start(server)
    with tap() as capture:
        status = client.run(recording.script, recording.seconds)
    packets, labels = [], {}
    for time, frame, key in frames(capture):
        packets.append((time, cut(frame, key), len(frame)))
        if recording.family and key and RESOLVER not in key:
            labels[key] = recording.family
    if len(packets) < FEWEST_PACKETS:
        raise RuntimeError(f"{name} ended with status {status} and little traffic:\n{(WORK / 'log').read_text()}")
    callers, called = [CLIENT], sorted({key[2] for key in labels if key[1] == CLIENT})
    attackers, affected = (called, callers) if recording.family == "tunnel" else (callers, called)
    return corpus.store(
        folder,
        f"live/{name}",
        packets,
        labels,
        source=f"lab-live-{name}",
        evidence=f"Recorded from real programs: {name}.",
        attackers=attackers if labels else [],
        affected=affected,
    )


if __name__ == "__main__":
    Path(sys.argv[3]).write_text(json.dumps(record(Path(sys.argv[1]), sys.argv[2])))
