from tests.detectors.rules.traffic import PC, SERVER, web
from tests.wire import save
from xtriage import api

PROXY, COMMAND, OUTPUT = "10.0.0.8", "/x.php?cmd=whoami", "uid=33(www) gid=33(www)"


def test_a_proxy_is_neither_a_web_shells_victim_nor_an_indicator(tmp_path):
    frames = web(f"http://site.example{COMMAND}", server=PROXY, answer=OUTPUT)
    frames += web(COMMAND, client=PROXY, answer=OUTPUT, time=0.01)
    asked, passed_on = api.scan([save(tmp_path, frames, link_type=1)]).findings
    assert (asked.attackers, asked.relays, asked.affected, asked.indicators) == ([PC], [PROXY], ["site.example"], [PC])
    assert (passed_on.affected, passed_on.indicators) == ([SERVER], [])
