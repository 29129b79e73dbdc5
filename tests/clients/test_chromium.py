"""Headless Chromium, set up by --proxy-server and certs/trust-chromium.sh."""

import json
import threading

import pytest

from browser import Browser
from harness import API_KEY, API_KEY_SOURCE, PATIENCE, assert_fields, chunk, websocket
from images import helper
from nginx_server import ALLOWED, REFUSED

IMAGES = [f"/site/{number}.svg" for number in range(20)]
SITE = {
    "/site/index.html": '<link rel="icon" href="data:,"><link rel="stylesheet" href="style.css">'
                        '<script src="script.js"></script>'
                        + "".join(f'<img src="{path}">' for path in IMAGES),
    "/site/style.css": "body { color: rgb(1, 2, 3) }",
    "/site/script.js": 'document.title = "set by the script"',
    **dict.fromkeys(IMAGES, '<svg xmlns="http://www.w3.org/2000/svg" width="7" height="7"/>'),
}
DIRECTIVES = """
    location ~ \\.css$ { default_type text/css; }
    location ~ \\.svg$ { default_type image/svg+xml; }
    location /live/ {
        proxy_pass http://127.0.0.1:%d;
        proxy_set_header Upgrade $http_upgrade;
        proxy_set_header Connection $http_connection;
    }
"""

PAGE_STATE = """({
    title: document.title,
    color: getComputedStyle(document.body).color,
    widths: [...document.images].map(image => image.naturalWidth),
    protocols: performance.getEntries().map(entry => entry.nextHopProtocol).filter(Boolean),
})"""
OPEN_WEBSOCKET = """new Promise(resolve => {
    const seen = [], socket = new WebSocket(`wss://${location.host}%s`);
    socket.onopen = () => socket.send("hello");
    socket.onmessage = event => { seen.push(event.data); socket.close(1000); };
    socket.onclose = event => resolve([...seen, event.code]);
})"""


@pytest.fixture
def first_event_seen():
    event = threading.Event()
    yield event
    event.set()


@pytest.fixture
def backend(origins, first_event_seen):
    """What nginx passes /live/ to."""
    def answer(peer, request):
        if request.target == "/live/socket":
            websocket.echo(peer, request)
        elif request.target == "/live/events":
            fields = {"Content-Type": "text/event-stream", "Transfer-Encoding": "chunked"}
            peer.respond(200, fields, chunk(b"data: first\n\n"))
            assert first_event_seen.wait(PATIENCE)
            peer.send(chunk(b"data: second\n\n") + chunk(b""))
        else:
            peer.respond(200, body=request.body.upper())

    return origins.http("backend.test", answer)


@pytest.fixture(autouse=True)
def site(gateway, nginx, backend):
    """nginx answers nothing without the key, which the gateway adds to /site/ and /live/."""
    (nginx.site / "site").mkdir()
    for path, text in SITE.items():
        (nginx.site / path.lstrip("/")).write_text(text)
    nginx.start(DIRECTIVES % backend.port, authorization=f"Bearer {API_KEY}", http2="https")
    rule = {"host": f"{ALLOWED}:{nginx.ports['https']}", "paths": ["/site/**", "/live/**"],
            "addresses": ["127.0.0.1/32"], "secret": "api"}
    gateway.start({
        "upstream": {"hosts": {ALLOWED: "127.0.0.1", REFUSED: "127.0.0.1"}},
        "secrets": {"api": {"from": API_KEY_SOURCE, "hosts": [ALLOWED], "inject": "bearer",
                            "env": "API_KEY"}},
        "policies": {"test": {"allow": [rule]}}})


@pytest.fixture
def task(gateway):
    """Known by its source, so that the browser needs no login."""
    return gateway.create_task("--source", "127.0.0.1")


@pytest.fixture
def new_browser(tmp_path):
    """Not yet started, and with no trust in the gateway."""
    browser = Browser(tmp_path)
    yield browser
    browser.stop()


@pytest.fixture
def browser(new_browser, gateway):
    helper("trust-chromium.sh", gateway.state_dir / "ca.pem", within=new_browser.home)
    new_browser.start(gateway.address)
    return new_browser


@pytest.fixture
def page(task, browser, nginx):
    assert browser.visit(nginx.url("/site/index.html")) is None
    return browser


def assert_key_was_used(task, nginx, path, status=200):
    record = task.record(path=path)
    assert_fields(record, host=ALLOWED, outcome="ok", status=status, secret="api")
    assert {seen["authorization"] for seen in nginx.requests()} == {f"Bearer {API_KEY}"}
    return record


def test_a_page_and_its_parts_come_over_http_2(page, task, nginx):
    assert page.evaluate(PAGE_STATE) == {
        "title": "set by the script", "color": "rgb(1, 2, 3)", "widths": [7] * len(IMAGES),
        "protocols": ["h2"] * len(SITE)}

    records = [assert_key_was_used(task, nginx, path) for path in SITE]
    assert len({record["client"] for record in records}) == 1
    assert {seen["protocol"] for seen in nginx.requests(len(SITE))} == {"HTTP/2.0"}


def test_fetch_sends_a_placeholder_and_a_body(page, task, nginx):
    options = json.dumps({"Authorization": f"Bearer {task.env['API_KEY']}"})

    assert page.evaluate(f"""
        fetch("/live/upper", {{method: "POST", headers: {options}, body: "ab".repeat(250000)}})
            .then(response => response.text())""") == "AB" * 250000
    assert assert_key_was_used(task, nginx, "/live/upper")["method"] == "POST"


def test_an_event_arrives_before_the_next_is_sent(page, task, nginx, first_event_seen):
    assert page.evaluate("""new Promise((resolve, reject) => {
        const source = new EventSource("/live/events"), seen = [];
        source.onmessage = event => { seen.push(event.data); resolve(event.data); };
        window.ended = new Promise(end => source.onerror = () => {
            source.close();
            reject("the stream ended");
            end(seen);
        });
    })""") == "first"
    first_event_seen.set()

    assert page.evaluate("ended") == ["first", "second"]
    assert_key_was_used(task, nginx, "/live/events")


def test_a_websocket_gets_the_key_and_an_echo(page, task, nginx):
    assert page.evaluate(OPEN_WEBSOCKET % "/live/socket") == ["hello", 1000]
    assert assert_key_was_used(task, nginx, "/live/socket", 101)["protocol"] == "websocket"


def test_refusals(page, task, nginx):
    status, problem = page.evaluate(
        'fetch("/admin").then(async response => [response.status, await response.json()])')
    assert (status, problem["id"]) == (403, task.record(path="/admin")["id"])
    assert page.evaluate(OPEN_WEBSOCKET % "/admin/socket") == [1006]
    assert page.visit(nginx.url("/", REFUSED)) == "net::ERR_TUNNEL_CONNECTION_FAILED"

    for fields in ({"path": "/admin"}, {"path": "/admin/socket"}, {"host": REFUSED}):
        for record in task.records(**fields):
            assert_fields(record, outcome="denied", reason="not_allowed", status=403)
    assert sorted(seen["target"] for seen in nginx.all_requests()) == sorted(SITE)


def test_the_gateway_is_trusted_only_after_the_helper(task, new_browser, gateway, nginx):
    new_browser.start(gateway.address)

    assert new_browser.visit(nginx.url("/site/index.html")) == "net::ERR_CERT_AUTHORITY_INVALID"
    assert {record["kind"] for record in task.records(host=ALLOWED)} == {"tunnel"}
    assert nginx.requests(0) == []

    # By now Chromium has made a database of its own, which the helper must find.
    new_browser.stop()
    helper("trust-chromium.sh", gateway.state_dir / "ca.pem", within=new_browser.home)
    new_browser.start(gateway.address)

    assert new_browser.visit(nginx.url("/site/index.html")) is None
    assert len(list(new_browser.home.rglob("cert9.db"))) == 1


def test_a_login_is_given_through_devtools(browser, gateway, nginx):
    task = gateway.create_task()
    browser.log_in(task.id, task.token)

    assert browser.visit(nginx.url("/site/index.html")) is None
    assert browser.evaluate(OPEN_WEBSOCKET % "/live/socket") == ["hello", 1000]
    assert_key_was_used(task, nginx, "/site/index.html")


def test_the_namespace_has_no_way_around_the_gateway(task, browser, nginx):
    # Chromium uses no proxy for a loopback address.
    assert browser.visit(nginx.url("/", "127.0.0.1", "http")) == "net::ERR_CONNECTION_REFUSED"
    assert nginx.all_requests() == []
