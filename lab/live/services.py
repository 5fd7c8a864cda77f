"""Debian's servers, set up with throw-away keys, accounts and content."""

import random
import subprocess

from lab.live.network import WORK, Host, replace_file, shell
from lab.scripted.names import WORDS

USER, PASSWORD = "deploy", "winter-lab-2026"
PAGES = 60
SSH_OPTIONS = "-F /dev/null -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null -o LogLevel=ERROR"
SSH = f"ssh {SSH_OPTIONS} -i {WORK}/user_key -l {USER}"
NGINX = """daemon off; pid {work}/{name}.pid; error_log stderr;
events {{ worker_connections 900; }}
http {{
  access_log off; keepalive_requests 100;
  server {{
    listen 80; listen 443 ssl; listen 8080; listen 7443 ssl;
    ssl_certificate {work}/tls.crt; ssl_certificate_key {work}/tls.key; ssl_protocols TLSv1.2 TLSv1.3;
    root {work}/site;
    location /private {{ auth_basic lab; auth_basic_user_file {work}/htpasswd; }}
    location /login {{ return 200 "<html>Login failed</html>"; }}
    location /item {{ default_type text/html; return 200 "<html><body>One item in stock</body></html>"; }}
    location /upload {{ proxy_pass http://127.0.0.1:8080/api; }}
    location /api {{ return 200 '{{"status": "ok"}}'; }}
  }}
}}"""


def prepare() -> None:
    """Make the account, the keys and the web site."""
    command = ["openssl", "passwd", "-5", PASSWORD]
    digest = subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()
    system = {"root": 0, "sshd": 101, "ftp": 102, "nobody": 65534}
    accounts = "".join(f"{name}:x:{uid}:{uid}::{WORK}:/usr/sbin/nologin\n" for name, uid in system.items())
    replace_file("/etc/passwd", f"{accounts}{USER}:x:4000:4000::{WORK}/home:/bin/bash\n")
    replace_file("/etc/shadow", f"{USER}:{digest}:20000:0:99999:7:::\n")
    (WORK / "htpasswd").write_text(f"{USER}:{digest}\n")
    shell(
        f"""cd {WORK}; mkdir -p site home /run/sshd /run/vsftpd/empty; chown 4000 home
        ssh-keygen -q -t ed25519 -N '' -f host_key; ssh-keygen -q -t ed25519 -N '' -f user_key
        openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=lab.example \
            -keyout tls.key -out tls.crt 2>/dev/null"""
    )
    dice = random.Random(1)
    for number in range(PAGES):
        links = "".join(f'<a href="/page{dice.randrange(PAGES + 3)}.html">more</a>' for _ in range(5))
        text = " ".join(dice.choices(WORDS, k=int(40 * 25 ** dice.random())))
        (WORK / "site" / (f"page{number}.html" if number else "index.html")).write_text(f"<html>{text}{links}</html>")
    (WORK / "site" / "update.bin").write_bytes(dice.randbytes(180_000))
    (WORK / "site" / "backup.tar").write_bytes(dice.randbytes(2_000_000))
    (WORK / "words").write_text("".join(f"{word}{end}\n" for end in ("", "s", "1", "2", "_old") for word in WORDS))


def passwords(count: int, working: bool = False) -> None:
    """Write the file `passwords`: wrong ones, perhaps with the right one last."""
    guesses = (WORK / "words").read_text().split()[:count] + [PASSWORD] * working
    (WORK / "passwords").write_text("\n".join(guesses) + "\n")


def web(host: Host) -> None:
    config = WORK / f"{host.name}.conf"
    config.write_text(NGINX.format(work=WORK, name=host.name))
    host.serve(f"nginx -c {config}", 80)


def ssh(host: Host) -> None:
    settings = "UsePAM=yes MaxAuthTries=3 MaxStartups=50 PidFile=none StrictModes=no"
    settings += f" KbdInteractiveAuthentication=no AllowUsers={USER} AuthorizedKeysFile={WORK}/user_key.pub"
    options = " ".join(f"-o {setting}" for setting in settings.split())
    host.serve(f"/usr/sbin/sshd -D -e -f /dev/null -h {WORK}/host_key {options}", 22)


def ftp(host: Host) -> None:
    settings = "listen=YES local_enable=YES anonymous_enable=NO pam_service_name=vsftpd seccomp_sandbox=NO"
    (WORK / "vsftpd.conf").write_text("\n".join([*settings.split(), f"local_root={WORK}/site", ""]))
    host.serve(f"vsftpd {WORK}/vsftpd.conf", 21)


def redis(host: Host) -> None:
    host.serve(f"redis-server --save '' --requirepass {PASSWORD}", 6379)


def dns(host: Host, zones: dict[str, str]) -> None:
    """Answer for each zone and all names under it. Other names do not exist; nothing is forwarded."""
    records = " ".join(f"--address=/{zone}/{address}" for zone, address in zones.items())
    options = "--no-daemon --conf-file=/dev/null --no-resolv --no-hosts --local-ttl=60 --local=/#/"
    host.serve(f"dnsmasq {options} {records}", 53)
