"""The process: its listener, its signals, and what it does when descriptors run out."""

import os
import re
import resource
import signal
import socket
from pathlib import Path

import pytest
from harness import wait_until


@pytest.mark.parametrize("listener, reached", [("[::1]:0", "::1"), ("[::]:0", "::1"),
                                               ("[::]:0", "127.0.0.1")])
def test_ipv6_works_on_both_sides(gateway, origins, listener, reached):
    api = origins.https("api.test", address="::1")
    task = gateway.allow(api.rule(), listen={"proxy": listener})
    gateway.address = (reached, gateway.address[1])

    assert task.request(api).body == b"ok"

    record = task.record(address="::1")
    assert record["client"].rsplit(":", 1)[0].strip("[]") == reached


def test_a_start_says_what_it_uses(gateway):
    assert gateway.start({}).log.splitlines() == [
        f"tollhouse: configuration: {gateway.config_file}",
        f"tollhouse: state directory: {gateway.state_dir}",
        f"tollhouse: ready: proxy on 127.0.0.1:{gateway.address[1]}"]


def test_a_port_that_is_taken_stops_the_start_and_is_named(gateway):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        endpoint = f"127.0.0.1:{taken.getsockname()[1]}"
        gateway.configure({"listen": {"proxy": endpoint}})

        assert f"cannot listen on {endpoint}" in gateway.cli("serve", status=1).stderr


def test_the_state_is_private_and_no_core_file_can_be_written(gateway):
    gateway.start({})

    assert gateway.state_dir.stat().st_mode & 0o777 == 0o700
    limits = Path(f"/proc/{gateway.process.pid}/limits").read_text()
    assert re.search(r"core file size +0 +0 ", limits)


@pytest.mark.parametrize("name", [".", "audit"])
def test_state_that_others_can_write_to_stops_the_start(gateway, name):
    gateway.start({}).stop()
    for mode in (0o770, 0o707, 0o1777):
        (gateway.state_dir / name).chmod(mode)
        assert "chmod it to 700" in gateway.cli("serve", status=1).stderr

    (gateway.state_dir / name).chmod(0o755)
    gateway.start()


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a directory away")
@pytest.mark.parametrize("name", [".", "audit"])
def test_state_of_another_user_stops_the_start(gateway, name):
    gateway.start({}).stop()
    os.chown(gateway.state_dir / name, 12345, -1)

    assert "another user (uid 12345)" in gateway.cli("serve", status=1).stderr


def test_a_hang_up_does_not_stop_it(gateway, origins):
    api = origins.https("api.test")
    task = gateway.allow(api.rule())

    gateway.process.send_signal(signal.SIGHUP)

    wait_until(lambda: "SIGHUP" in gateway.log, "the signal to be noticed")
    assert task.request(api).status == 200


def start_with_few_descriptors(gateway, api):
    config = {"workers": 1, "limits": {"head_timeout": "1h"},
              "policies": {"test": {"allow": [api.rule(host=f"*.test:{api.port}")]}}}
    gateway.start(config, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (96, 96)))
    return gateway.create_task()


def test_silent_strangers_cannot_use_up_the_descriptors(gateway, origins):
    api = origins.http("api.test")
    task = start_with_few_descriptors(gateway, api)

    strangers = [gateway.client() for _ in range(300)]

    assert task.request(api).status == 200
    assert strangers[0].read_until_closed() == b""


def test_idle_upstream_connections_cannot_use_up_the_descriptors(gateway, origins, dns):
    api = origins.http("api.test")
    client = start_with_few_descriptors(gateway, api).client()

    for number in range(100):
        dns.set(f"host-{number}.test", api.address)
        assert client.get(f"http://host-{number}.test:{api.port}/").status == 200
