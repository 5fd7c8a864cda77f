"""A model of three plain rules and a small incident, so that tests of stored cases need no trained model."""

import itertools
import subprocess
import sys
from functools import cache

import numpy as np
from sklearn.tree import DecisionTreeClassifier

from tests import wire
from xtriage.model.card import Card
from xtriage.model.model import Model
from xtriage.model.store import save_model
from xtriage.training.convert import from_sklearn

XTRIAGE = [sys.executable, "-m", "xtriage"]
ATTACKER, VICTIM, DESK, RESOLVER, CONTROLLER = "203.0.113.66", "10.0.0.5", "10.0.1.7", "10.0.0.53", "198.51.100.9"


@cache
def _rules(classes):
    rows = np.array(list(itertools.product((0, 1), (0, 1), (0, 20, 21, 100))), np.float32)
    labels = np.select([rows[:, 2] > 20, rows[:, 0] == 1, rows[:, 1] == 1], [3, 1, 2])
    card = Card(name="rules", features=["failed", "odd_port", "domain_names_hour"], classes=list(classes))
    card.optional_features = ["domain_names_hour"]
    # A missing count is no tunnel.
    gapped = np.where([False, False, True], np.nan, rows)[labels != 3]
    tree = DecisionTreeClassifier(random_state=0).fit(np.vstack([rows, gapped]), [*labels, *labels[labels != 3]])
    return Model(card, from_sklearn(tree))


def rule_model(folder, classes=("scan", "c2", "tunnel")):
    """A flow that failed is a scan, one to an odd port is c2, and over 20 names below a domain are a tunnel."""
    save_model(_rules(classes), folder / "rules.xtm")
    return folder / "rules.xtm"


def get(time, client, server, sport, host, target, port=80, size=100):
    exchange = (b"GET %s HTTP/1.1\r\nHost: %s\r\n\r\n" % (target, host), b"HTTP/1.1 200 OK\r\n\r\n" + b"x" * size)
    return wire.connection(time, client, server, sport, port, [exchange])


def incident():
    """A scan of 30 ports at 10 s; a look-up and a download at 300 s; 10 beacons from 305 s; a tunnel at 400 s."""
    timed = [packet for port in range(100, 130) for packet in wire.probe(port / 10, ATTACKER, VICTIM, port)]
    timed += wire.lookup(1, VICTIM, RESOLVER, "files.example.net", 5000, CONTROLLER)
    timed += get(2, VICTIM, CONTROLLER, 41000, b"files.example.net", b"/index.html")
    timed += wire.lookup(300, VICTIM, RESOLVER, "files.example.net", 5001, CONTROLLER)
    timed += get(301, VICTIM, CONTROLLER, 41001, b"files.example.net", b"/implant.bin", size=1200)
    timed += wire.lookup(3, DESK, RESOLVER, "app.corp.example", 5002, VICTIM)
    for count in range(10):
        timed += wire.connection(305 + 5 * count, VICTIM, CONTROLLER, 42000 + count, 4444)
        timed += get(4 + 40 * count, DESK, VICTIM, 43000 + count, b"app.corp.example", b"/")
    for count in range(30):
        timed += wire.lookup(400 + count / 10, VICTIM, RESOLVER, f"part{count}.leak.example.org", 6000 + count)
    return timed + wire.connection(50, "2001:db8::1", "2001:db8:1::2", 44000, 443)


def run(*arguments, **options):
    """Run a command line in a process of its own."""
    return subprocess.run([*XTRIAGE, *map(str, arguments)], capture_output=True, text=True, timeout=120, **options)


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
