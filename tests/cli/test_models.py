import io

import polars as pl

from xtriage.model.store import bundled_models


def test_every_bundled_model_is_listed_in_each_format(cli):
    cards = cli("models", "--format", "json").json["models"]
    assert sorted(card["name"] for card in cards) == sorted(bundled_models())
    assert set(bundled_models()) <= set(cli("models").out.split())
    assert len(pl.read_csv(io.StringIO(cli("models", "--format", "csv").out))) == len(cards)
    for card in cards:
        assert card["credit"] and card["command"] and card["metrics"]
        assert card["dataset"] is None or 0 < card["false_alarm_rate"] < 1


def test_a_card_is_shown_by_name_or_path(cli):
    shown = cli("models", "unsw-dt").out
    assert all(words in " ".join(shown.split()) for words in ("sttl", "Moustafa", "not comparable", "False alarms"))
    assert cli("models", "--model", bundled_models()["unsw-dt"]).out == shown


def test_an_unknown_or_damaged_model_gets_one_line(cli, tmp_path):
    assert "choose from cic-rf" in cli("models", "unsw").err
    (cut := tmp_path / "cut.xtm").write_bytes(bundled_models()["unsw-dt"].read_bytes()[:-500])
    ran = cli("models", cut)
    assert (ran.status, ran.err.count("\n")) == (2, 1)
    assert "cut.xtm: is damaged" in ran.err
