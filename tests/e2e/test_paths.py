"""Paths are judged by every reading that a server could give them, and forwarded as they came."""

from harness import API_KEY, API_KEY_SOURCE
from ways import every_way

ESCAPES = ["/pub/../x", "/pub/%2e%2e/x", "/pub/.%2E/x", "/pub/..%2fx", "/pub/..%5cx", "/pub/..;/x",
           "/pub//../x", "/pub/%252e%252e/x", "/pub/..%00/x", "/pub/%c0%ae%c0%ae/x", "/x/../pub/a",
           "/pub%2fa", "/public", "/Pub/a"]
DISGUISES = ["/admin", "/%61dmin", "/ADMIN", "/admin/", "//admin", "/./admin", "/x/../admin",
             "/x/%2e%2e/admin", "/x/..;/admin", "/admin;x", "/%2fadmin", "/%2561dmin", "/admin%00x",
             "/admin?x=/y"]


@every_way
def test_no_path_climbs_out_of_an_allow(gateway, origins, way):
    origin = way.origin(origins)
    task = gateway.allow(origin.rule(paths=["/pub/**"]))
    for path in ESCAPES:
        way.assert_refuses("not_allowed", task, origin, path=path, kind="request")
        task.record(path=path)
    origin.assert_never_dialled()
    for path in ["/pub", "/pub/a/b", "/%70ub/a", "/pub/a/../b", "/pub/a?next=/../../x"]:
        way.assert_passes(task, origin, path=path)


@every_way
def test_no_path_slips_past_a_deny(gateway, origins, way):
    origin = way.origin(origins)
    task = gateway.allow(origin.rule(), deny=[{"host": origin.name, "paths": ["/admin"]}])
    for path in DISGUISES:
        way.assert_refuses("denied_by_rule", task, origin, path=path, kind="request")
    origin.assert_never_dialled()
    for path in ["/administrator", "/x/admin", "/x?/admin"]:
        way.assert_passes(task, origin, path=path)


@every_way
def test_a_rule_without_paths_passes_each_byte_for_byte(gateway, origins, way):
    origin = way.origin(origins)
    task = gateway.allow(origin.rule())
    for path in [*ESCAPES, *DISGUISES, "/@scope%2fname", "/a\\b", "/50%", "/%" + "25" * 20000]:
        request = way.assert_passes(task, origin, path=path)
        assert request.fields == [("Host", origin.authority)]


@every_way
def test_encoded_slashes_pass_where_both_readings_do(gateway, origins, way):
    npm, store = way.origin(origins, "npm.test"), way.origin(origins, "store.test")
    task = gateway.allow(npm.rule(paths=["/**"]),
                         store.rule(paths=["/o/**", "/one/*", "/p/acme%2Fapp/**"]))
    way.assert_passes(task, npm, path="/@scope%2fname")
    way.assert_passes(task, store, path="/o/a%2Fb")
    way.assert_passes(task, store, path="/p/acme%2fapp/issues")
    assert "/one/a/b" in way.assert_refuses("not_allowed", task, store, path="/one/a%2Fb")


@every_way
def test_a_secret_does_not_follow_a_path_out_of_its_rule(gateway, origins, way):
    origin = way.origin(origins)
    secret = {"from": API_KEY_SOURCE, "hosts": [origin.name], "inject": "bearer", "cleartext": True}
    task = gateway.allow(origin.rule(), origin.rule(paths=["/v1/**"], secret="api"),
                         secrets={"api": secret})
    for path in ["/v1/../echo", "/v1/%2e%2e/echo", "/echo/../v1/x"]:
        way.assert_refuses("not_allowed", task, origin, path=path, secret=None)
    assert way.assert_passes(task, origin, path="/echo").get("Authorization") is None
    assert way.assert_passes(task, origin, path="/v1/x").get("Authorization") == f"Bearer {API_KEY}"
