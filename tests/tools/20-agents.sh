# shellcheck shell=bash
# Installs the model SDKs and agent harnesses that tests/tools/agents/ pins.

# No install script runs, so none of their code runs outside the tests' namespaces.
# npm does not finish resolving DeepSeek Harness's peer dependencies in minutes, so package.json
# lists those that its headless profile needs.
install_agents() {
    local pins=tests/tools/agents directory=$TOOLS_DIR/agents runtimes=$PWD/$TOOLS_DIR/conda/bin
    cmp --silent "$pins/package-lock.json" "$directory/installed.json" && return
    if [[ ! -x $runtimes/node ]]; then
        say "without a current Node, the tests of model SDKs and agents are skipped"
        return
    fi
    say "installing model SDKs and agents from npm into $directory"
    rm -rf "$directory"
    mkdir -p "$directory"
    cp "$pins"/package*.json "$directory"
    if (cd "$directory" && PATH=$runtimes:$PATH npm ci --ignore-scripts --legacy-peer-deps \
        --no-audit --no-fund --loglevel error >&2); then
        cp "$pins/package-lock.json" "$directory/installed.json"
    else
        say "that failed, so their tests are skipped"
    fi
}

install_packages bubblewrap util-linux
install_agents
