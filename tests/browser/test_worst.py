"""Which node, and which element, on the cluster of "make demo". The expected answers come from its
scenario."""
import statistics

from test_extremes import JOB_ROWS, NODE_ROWS, assert_rows, click, open_report


def test_which_node_ran_out_of_memory(demo, browser, tmp_path):
    job, node = demo.scenario.out_of_memory, demo.scenario.full_node
    open_report(browser, demo, job.id, tmp_path)
    mailed = browser.texts(".tile, .card .warning")
    assert node in browser.texts(NODE_ROWS)
    browser.open(demo.url, f"#/job/{job.id}")
    assert browser.texts(".tile, .card .warning") == mailed
    assert mailed[1].startswith("Memory peak 100%") and f"on {node}, the fullest" in mailed[1]
    assert mailed[-1] == f"{node} ran out of memory." and browser.texts(NODE_ROWS)[0] == node
    browser.open(demo.url, "#/jobs?state=out_of_memory&search=ocean-hires")
    assert browser.texts("[data-title=Memory]") == ["100% fullest of 300 · ran out"]


def test_which_node_is_slow(demo, browser):
    job, node = demo.scenario.lopsided, demo.scenario.slow_node
    browser.open(demo.url, f"#/job/{job.id}")
    assert f"GPU use 10% ({node}) to 90%" in browser.text(".spreads")
    assert f"10% busy on {node}" in browser.text(".findings")
    for _ in range(2):
        click(browser, "#sort-gpu")
    assert_rows(browser, NODE_ROWS, [node, *(other for other in job.nodes if other != node)])
    browser.find("#node").send_keys(node)
    browser.wait_text("GPU 0 avg 10%", ".legend")


def test_which_elements_are_the_worst(demo, browser):
    facts = demo.scenario
    browser.open(demo.url, f"#/job/{facts.sweep[0].array_id}?sort=cpu&reverse=true")
    time, cpu, memory = browser.texts(".spreads > div")
    assert f"to 58m 00s ({facts.slowest.display_id})" in time
    assert cpu.startswith(f"CPU use 5% ({facts.laziest.display_id}) to ")
    assert cpu.endswith(f"median {statistics.median(job.cpu for job in facts.sweep):.0%}")
    assert f"({facts.fullest.display_id}) median" in memory
    assert browser.texts(JOB_ROWS)[0] == facts.laziest.display_id
