"""The lists of running jobs rank GPUs and CPUs apart."""
import time

import pytest

from support.access import login_link, new_token
from support.messages import Part, Sender, held_gpu


@pytest.mark.parametrize("hub, own", [([], False), (["--access", "token"], True)], indirect=["hub"])
def test_each_card_leads_to_its_own_order(hub, browser, own):
    now = time.time()
    Sender(hub).sample(
        now, Part(1, now - 100, cpus=1000, user="daemon").at(now, {"cpus_busy": 400.0}),
        Part(2, now - 100, cpus=2, gpus=1, user="daemon").at(
            now, {"cpus_busy": 2.0, ("gpu_utilization", "0"): 0.0}, [held_gpu("0")]))
    if own:
        browser.driver.get(login_link(hub, new_token(hub, "daemon")))
        browser.wait_shown()
        assert browser.texts("[aria-label='Jobs by idle GPUs'] b") == ["2"]
        assert browser.texts("[aria-label='Jobs by idle CPUs'] b") == ["1", "2"]
    for noun, ids in ("GPUs", ["2", "1"]), ("CPUs", ["1", "2"]):
        browser.open(hub.url, "#/")
        links = browser.script("return [...document.links].map((it) => it.hash)")
        address = f"#/jobs?state=running&sort=idle-{noun.lower()}"
        assert address in links
        browser.open(hub.url, address)
        assert browser.texts("tbody b") == ids and f"Idle {noun}" in browser.text("thead")
