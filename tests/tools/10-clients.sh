# shellcheck shell=bash
# Installs everyday clients and their servers. ./dev sources the files here in order.

readonly CLIENT_PACKAGES=(git golang-go nodejs npm python3-httpx python3-pip python3-requests)

# Unpacked, not installed: the package would start a server on port 80, now and at every boot.
unpack_nginx() {
    local directory=$TOOLS_DIR/nginx
    if have nginx || [[ -x /usr/sbin/nginx || -x $directory/usr/sbin/nginx ]]; then
        return
    fi
    have apt-get || fail "the client tests need nginx"
    say "unpacking nginx into $directory"
    refresh_package_lists
    mkdir -p "$directory"
    (cd "$directory" && apt-get -qq download nginx && dpkg-deb --extract nginx_*.deb .)
    rm "$directory"/nginx_*.deb
}

# Node's fetch obeys proxy variables, and Python checks certificates strictly, only in versions
# that are newer than Debian 12's.
install_current_runtimes() {
    local prefix=$PWD/$TOOLS_DIR/conda
    [[ -x $prefix/bin/node && -x $prefix/bin/python3.13 ]] && return
    if ! have micromamba; then
        say "without micromamba, the tests of Node 24 and Python 3.13 are skipped"
        return
    fi
    say "installing Node 24 and Python 3.13 from conda-forge into $TOOLS_DIR/conda"
    micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge \
        'nodejs>=24' python=3.13 || say "that failed, so their tests are skipped"
}

install_packages "${CLIENT_PACKAGES[@]}"
unpack_nginx
install_current_runtimes
