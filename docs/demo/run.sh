#!/usr/bin/env bash
# What ./dev demo shows. Usage: run.sh TOLLHOUSE
set -euo pipefail

binary=$(realpath "$1")
here=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
work=$(mktemp -d -t tollhouse-demo.XXXXXX)
servers=()
readonly PATIENCE=20 # seconds

clean_up() {
    kill "${servers[@]}" 2>/dev/null || true
    wait
    rm -rf "$work"
}
trap clean_up EXIT
cd "$work"

narrate() {
    printf '\n# %s\n' "$*"
}

# await WHAT COMMAND...
await() {
    local deadline=$((SECONDS + PATIENCE))
    until "${@:2}"; do
        if ((SECONDS > deadline)) || ! kill -0 "${servers[-1]}" 2>/dev/null; then
            echo "demo: gave up waiting for $1" >&2
            cat ./*.log >&2
            exit 1
        fi
        sleep 0.05
    done
}

tollhouse() {
    TOLLHOUSE_CONFIG=$work/tollhouse.yaml "$binary" "$@"
}

# Shows a line of shell, and runs it with nothing but the environment of the task.
sandbox() {
    printf 'sandbox$ %s\n' "$1"
    env -i PATH="$PATH" CURL_HOME="$work" bash -c ". ./sandbox.env && $1"
}

both_are_recorded() {
    (($(tollhouse audit show --task demo --json | grep -c '"kind":"request"') == 2))
}

real_key=sk-real-$(openssl rand -hex 12)
touch .curlrc # found before the user's own
openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days 1 \
    -subj /CN=weather.test -addext subjectAltName=DNS:weather.test \
    -keyout api.key -out api.pem 2>openssl.log
WEATHER_KEY=$real_key python3 "$here/api.py" api.pem api.key >api.port 2>api.log &
servers+=($!)
await "the API" test -s api.port
port=$(<api.port)

narrate "A local HTTPS API wants a key. The operator says where that key may go:"
tee tollhouse.yaml <<END
secrets:
  weather: {from: "env:WEATHER_KEY", hosts: [weather.test], inject: bearer, env: WEATHER_KEY}
policies:
  forecasts:
    allow:
      - host: weather.test:$port
        addresses: [127.0.0.1/32]
        secret: weather
END
cat >>tollhouse.yaml <<END
state_dir: state
listen: {proxy: "127.0.0.1:0"}
upstream:
  ca_file: api.pem
  hosts: {weather.test: 127.0.0.1}
  resolvers: ["127.0.0.1:$port"] # no DNS server is there: the demo looks nothing up
END

narrate "The gateway starts with the real key, and a task is made for one sandbox."
echo "operator\$ WEATHER_KEY=$real_key tollhouse serve &"
WEATHER_KEY=$real_key "$binary" serve -c tollhouse.yaml 2>gateway.log &
servers+=($!)
await "the gateway" grep -s ': ready: ' gateway.log
echo 'operator$ tollhouse task create --policy forecasts --id demo >sandbox.env'
tollhouse task create --policy forecasts --id demo >sandbox.env

narrate "The sandbox holds only a placeholder, yet the API receives the real key."
sandbox "echo \$WEATHER_KEY"
sandbox "curl -sSf -H \"Authorization: Bearer \$WEATHER_KEY\" https://weather.test:$port/today"

narrate "Any other host is refused, with the reason."
sandbox "curl -sS -d 'private notes' http://paste.test/new"

narrate "Both requests are on record under the task."
await "the audit records" both_are_recorded
echo 'operator$ tollhouse audit show --task demo'
tollhouse audit show --task demo
