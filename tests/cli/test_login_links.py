"""What uses a login link up, and what ends a session."""
import pytest

from support.access import USER, follow, login_link, new_token, request

BROWSER = {"User-Agent": "Mozilla/5.0 (Windows NT 10.0)", "Accept": "text/html,*/*"}
CLICK = {**BROWSER, "Sec-Fetch-User": "?1"}
CHECKERS = [("HEAD", {}), ("HEAD", CLICK), ("GET", BROWSER), ("GET", {"Accept": "text/html"}),
            ("GET", {"User-Agent": "Slackbot-LinkExpanding 1.0"}),
            ("GET", {**CLICK, "Sec-Purpose": "prefetch"})]


@pytest.fixture
def new_link(start_hub):
    hub = start_hub("--access", "token")
    token = new_token(hub, USER)
    return hub, lambda: login_link(hub, token).removeprefix(hub.url)


def test_looking_at_a_link_does_not_use_it_up(new_link):
    hub, make = new_link
    for use in (("GET", {"User-Agent": "curl/8.5.0", "Accept": "*/*"}), ("GET", CLICK),
                ("POST", BROWSER)):
        link = make()
        for checker in CHECKERS:
            reply = request(hub, link, *checker)
            assert reply.status == 200 and "Set-Cookie" not in reply.headers, checker
            assert "no-store" in reply.headers.get_all("Cache-Control")
        reply = request(hub, link + "&next=//elsewhere.example", *use)
        assert (reply.status, reply.headers["Location"]) == (303, "./")
        assert "Set-Cookie" in reply.headers and "Content-Type" not in reply.headers
        assert [request(hub, link, *again).status for again in (use, CHECKERS[0])] == [403, 403]


def test_signing_in_or_out_ends_every_session_of_that_browser_only(new_link):
    hub, make = new_link

    def alive(*sessions):
        return [request(hub, "/api/v1/me", headers=one).status == 200 for one in sessions]
    first, below_a_prefix, elsewhere = (follow(hub, make()) for _ in range(3))
    assert request(hub, "/login?code=wrong", headers=first).status == 403 and alive(first) == [True]
    second = {"Cookie": request(hub, make(), headers=first).headers["Set-Cookie"].split(";")[0]}
    assert alive(first, second) == [False, True]

    jar = {"Cookie": "; ".join(one["Cookie"] for one in (first, below_a_prefix, second))}
    assert alive(jar) == [True]
    reply = request(hub, "/api/v1/logout", "POST", jar, b"")
    assert (reply.status, reply.text, reply.headers["Content-Type"]) == (204, "", None)
    assert alive(second, below_a_prefix, elsewhere) == [False, False, True]
