import io
import os
import pty
import select
import signal
import subprocess
import sys
import termios

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import confusion_matrix

from lab.scripted.generate import write_draw
from tests import wire
from tests.cases.examples import CONTROLLER, incident, rule_model
from tests.training.tables import own_table
from xtriage import api
from xtriage.model.store import load_model, save_model


@pytest.fixture(scope="module")
def blind_model(tmp_path_factory):
    """A tree of two leaves, which sees the floods and not the probes."""
    folder = tmp_path_factory.mktemp("blind")
    own_table(1500).write_csv(folder / "train.csv")
    api.train([folder / "train.csv"], folder / "blind.xtm", algorithm="tree", parameters={"max_leaf_nodes": [2]})
    return folder / "blind.xtm"


@pytest.fixture
def rows(blind_model, tmp_path):
    """Scanned without their labels, which are in labels.csv."""
    rows = own_table(600, seed=1).with_row_index("flow", 1)
    rows.drop("Label", "flow").write_csv(tmp_path / "rows.csv")
    rows.select("flow", "Label").write_csv(tmp_path / "labels.csv")
    api.scan([tmp_path / "rows.csv"], model=blind_model)
    return rows.with_columns(pl.concat(api.flow_rows()).select("verdict", "score"))


def test_the_misses_lead_the_queue_without_labels(cli, rows):
    missed = set(rows.filter(pl.col("Label") != "BENIGN", verdict="normal")["flow"])
    result = cli("review", "--format", "json").json
    assert (result["schema"], result["false_negatives"]) == ("xtriage.review/1", None)
    assert len(missed) > 40
    assert len(missed ^ {each["flow"] for each in result["queue"]}) <= 3
    assert "a second model says attack" in " ".join(result["queue"][0]["why"])
    assert "gap" in result["groups"][0]["title"]
    priorities = [each["priority"] for each in result["queue"]]
    assert priorities == sorted(priorities, reverse=True)


@pytest.mark.parametrize("top", [0, 3, 300, 10**6])
def test_top_sets_the_length_of_the_queue(cli, rows, top):
    queue = cli("review", "--top", top, "--format", "json").json["queue"]
    assert len({each["flow"] for each in queue}) == min(top, (rows["verdict"] == "normal").sum())
    assert all(each["why"] and each["group"] for each in queue)


def test_attack_verdicts_can_be_ranked(rows):
    queue = api.review(attacks=True, top=1000).queue
    assert {each.flow for each in queue} == set(rows.filter(verdict="attack")["flow"])


def test_labels_give_the_real_errors_and_leave_the_queue_alone(cli, rows, tmp_path):
    flipped = rows.filter(verdict="attack")["flow"][:5]
    rows = rows.with_columns(
        Label=pl.when(pl.col("flow").is_in(flipped.implode())).then(pl.lit("BENIGN")).otherwise("Label")
    )
    (tmp_path / "labels.csv").write_text(rows.select("flow", "Label").write_csv() + "9999,probe\n")
    result = cli("review", "--labels", tmp_path / "labels.csv", "--format", "json").json
    assert result["queue"] == cli("review", "--format", "json").json["queue"]
    assert result["labels"]["unmatched"] == 1
    assert {each["flow"] for each in result["false_positives"]} == set(flipped)
    is_attack = rows["Label"] != "BENIGN"
    assert {each["flow"] for each in result["false_negatives"]} == set(rows.filter(is_attack, verdict="normal")["flow"])
    for line in result["labels"]["thresholds"]:
        _, false_alarms, missed, caught = confusion_matrix(is_attack, rows["score"] > line["threshold"]).ravel()
        assert (line["false_alarms"], line["missed"], line["caught"]) == (false_alarms, missed, caught)

    miss = result["false_negatives"][0]
    base = api.explain(miss["flow"]).shap.base
    assert base + miss["for_attack"] - miss["for_normal"] == pytest.approx(miss["score"], abs=1e-3)
    cause = result["labels"]["misses"]["causes"][0]
    assert cause["feature"] == miss["misled_by"][0]["feature"]
    assert cause["feature"] in ("size", "double_size")
    assert cause["share"] > 0.9 > 0.1 > cause["share_elsewhere"]

    listed = pl.read_csv(io.StringIO(cli("review", "--labels", tmp_path / "labels.csv", "--format", "csv").out))
    assert listed["kind"].eq("false negative").sum() == len(result["false_negatives"])
    text = cli("review", "--labels", tmp_path / "labels.csv").out
    assert "1 matching no flow" in " ".join(text.split())
    assert max(map(len, text.splitlines())) <= 100


def test_a_model_without_a_second_one_or_summaries_is_reviewed_by_its_score(cli, rows, blind_model, tmp_path):
    bare = load_model(blind_model)
    bare.arrays, bare.estimators = {}, {}
    save_model(bare, tmp_path / "bare.xtm")
    api.scan([tmp_path / "rows.csv"], model=tmp_path / "bare.xtm")
    result = api.review(top=5, labels=tmp_path / "labels.csv")
    assert len(result.queue) == 5
    assert result.labels.misses.count > 40


def test_what_the_attacker_and_the_victim_did_next_is_queued(tmp_path):
    scanned = api.scan(wire.save(tmp_path, incident()), model=rule_model(tmp_path))
    download = pl.concat(api.flow_rows()).filter(dst_ip=CONTROLLER, src_port=41001).row(0, named=True)
    assert (download["verdict"], download["review"]) == ("normal", True)
    result = api.review()
    assert scanned.totals.review <= result.doubtful < 20
    (doubt,) = (each for each in result.queue if each.flow == download["flow"])
    assert "joins the attacker of finding" in doubt.why[0]

    api.mark("attack", flows=[doubt.flow], note="stage two")
    assert [each.mark.note for each in api.review().queue if each.mark] == ["stage two"]
    api.mark("clear", flows=[doubt.flow])
    (tmp_path / "allow.csv").write_text(CONTROLLER)
    assert doubt.flow not in [each.flow for each in api.review(allow=tmp_path / "allow.csv").queue]


def test_a_benign_capture_has_a_short_queue(tmp_path):
    api.scan([tmp_path / write_draw(tmp_path, "browsing", 5)["file"]])
    result = api.review()
    assert result.ranked > 100
    assert result.group_count <= 3


def test_the_target_on_unsw(data, tmp_path):
    rows = pl.read_csv(data / "tables/unsw-nb15.test.csv.gz", infer_schema=False).sample(
        fraction=1, shuffle=True, seed=0
    )
    rows.write_csv(tmp_path / "shuffled.csv")
    totals = api.scan([tmp_path / "shuffled.csv"], model="unsw-dt").totals
    result = api.review(top=(totals.flows - totals.attack) // 20)
    missed = [each.flow for each in result.false_negatives]
    assert np.isin(missed, [each.flow for each in result.queue]).mean() >= 0.6


def test_interactive_needs_a_terminal(cli, rows):
    assert "needs a terminal" in cli("review", "--interactive").err


class Terminal:
    def __init__(self, *arguments):
        self.master, slave = pty.openpty()
        command = [sys.executable, "-m", "xtriage", *arguments]
        self.process = subprocess.Popen(command, stdin=slave, stdout=slave, stderr=slave, start_new_session=True)
        os.close(slave)

    def after(self, text, keys, raw=True):
        """Type once `text` has been shown and the terminal waits for a key."""
        seen = b""
        while text.encode() not in seen:
            assert select.select([self.master], [], [], 120)[0], seen
            seen += os.read(self.master, 1 << 16)
        while raw and termios.tcgetattr(self.master)[3] & termios.ICANON:
            assert self.process.poll() is None
            if select.select([self.master], [], [], 0.01)[0]:
                os.read(self.master, 1 << 16)
        os.write(self.master, keys)


def test_marks_made_by_key_survive_an_interrupt_and_a_kill(sample):
    api.scan([sample])
    groups = api.review().groups
    terminal = Terminal("review", "--interactive")
    terminal.after("Group 1 of", b"t")
    terminal.after("Note for", b"seen before\n", raw=False)
    terminal.after("seen before", b"a")
    terminal.after("Group 2 of", b"\x1b[A")  # an arrow, and no capital A
    terminal.after("Group 1 of", b"e")
    terminal.after("Group 1 of", b"s")
    terminal.after("Group 2 of", b"n")
    terminal.after("Group 3 of", b"\x03")
    assert terminal.process.wait(60) == 130

    waiting = next(group for group in api.review().groups if group.marked < group.count)
    terminal = Terminal("review", "--interactive")
    terminal.after("Group ", b"U")
    terminal.after("marked unsure", b"")
    terminal.process.send_signal(signal.SIGKILL)
    terminal.process.wait()
    assert [(mark.verdict, mark.note, mark.flows) for mark in api.stored_scan().marks] == [
        ("attack", "seen before", groups[0].flows),
        ("normal", "", groups[1].flows),
        ("unsure", "", [waiting.example.flow]),
    ]


def test_beside_a_finding_every_lead_is_in_doubt(sample):
    scan = api.scan([sample])
    in_doubt = {flow for group in api.review(groups=100).groups if group.doubtful for flow in group.flows}
    assert scan.findings and scan.leads and {lead.flow for lead in scan.leads} <= in_doubt
