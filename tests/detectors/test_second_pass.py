"""Which flows the second pass holds an infection against."""

import numpy as np
import polars as pl

from tests.families.test_borne_out import DROP, PAGE, PROGRAM, SITE, web
from tests.families.test_roles import FAR, beacon
from tests.wire import A, save
from xtriage.detectors.detector import Detection
from xtriage.detectors.scoring import Scored, with_features
from xtriage.detectors.second_pass import HOST, SERVER, after_first_pass
from xtriage.flows.evidence import read_evidence
from xtriage.incidents.findings import findings_of
from xtriage.model.model import Verdicts
from xtriage.model.store import load_model


def marked(folder, timed, feature):
    """The (client, server) pairs that get the feature once the first flow is called C2."""
    model = load_model("triage")
    table = with_features(read_evidence([save(folder, timed)], model.card.features), model)
    is_first = np.arange(len(table.frame)) == 0
    verdicts = Verdicts(is_first * 1.0, is_first, np.where(is_first, model.card.classes.index("c2"), -1))
    frame = after_first_pass(table, model, verdicts)[0].frame.filter(feature)
    return set(zip(table.addresses(frame["src"]), table.addresses(frame["dst"]), strict=True))


def test_an_infected_hosts_browsing_is_not_held_against_the_site(tmp_path):
    reading = [pair for n in range(8) for pair in web(10 + n, SITE, f"/page{n}.php", PAGE)]
    fetching = [pair for n in range(8) for pair in web(20 + n, DROP, f"/page{n}.php", PAGE if n else PROGRAM)]
    assert marked(tmp_path, beacon(count=1) + reading + fetching, HOST) == {(A, DROP)}


def test_one_caller_does_not_make_c2_of_a_web_servers_other_visitors(tmp_path):
    visits = beacon(FAR, A, port=80, count=2) + beacon(SITE, A, port=80, first=5, count=2)
    assert marked(tmp_path, visits, SERVER) == {(FAR, A)}


def test_a_finding_is_not_its_own_reason(tmp_path):
    model = load_model("triage")
    table = with_features(read_evidence([save(tmp_path, beacon())], model.card.features), model)
    rows = np.arange(12)
    table.frame = table.frame.with_columns(**{HOST: False, SERVER: pl.Series(rows != 7)})
    scored = Scored(table, model, Verdicts(np.ones(12), rows >= 0, rows * 0))
    ((found, _),) = findings_of(scored.table, scored.traffic, [Detection("model", "c2", rows, scored)])
    assert found.example_flow == 8 and SERVER not in {reason.feature for reason in found.reasons}
