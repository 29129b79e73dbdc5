# shellcheck shell=bash
# Installs everyday clients and their servers. ./dev sources the files here in order.

readonly CLIENT_PACKAGES=(
    git golang-go ncat nodejs npm openssh-client python3-bcrypt python3-grpcio python3-httpx
    python3-pip python3-requests python3-websocket python3-websockets skopeo socat wget
)
# What sshd needs besides the libraries of the ssh client, and what gives it a user to log in.
readonly SSHD_PACKAGES=(libnss-wrapper libwrap0)

# unpack_server PACKAGE PROGRAM leaves the program in $TOOLS_DIR/PACKAGE, unless the machine has it.
# Installing the package would start a server on a public port, now and at every boot.
unpack_server() {
    local package=$1 program=$2 directory=$TOOLS_DIR/$1
    if have "${program##*/}" || [[ -x $program || -x $directory$program ]]; then
        return
    fi
    have apt-get || fail "the client tests need ${program##*/}"
    say "unpacking $package into $directory"
    refresh_package_lists
    mkdir -p "$directory"
    (cd "$directory" && apt-get -qq download "$package" && dpkg-deb --extract "$package"_*.deb .)
    rm "$directory/$package"_*.deb
}

# Node's fetch obeys proxy variables, and Python checks certificates strictly, only in versions
# that are newer than Debian 12's.
install_current_runtimes() {
    local prefix=$PWD/$TOOLS_DIR/conda
    [[ -x $prefix/bin/node && -x $prefix/bin/python3.13 ]] && return
    if ! have micromamba; then
        say "without micromamba, the tests of Node 26 and Python 3.13 are skipped"
        return
    fi
    say "installing Node 26 and Python 3.13 from conda-forge into $TOOLS_DIR/conda"
    micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge \
        'nodejs>=26' python=3.13 || say "that failed, so their tests are skipped"
}

install_packages "${CLIENT_PACKAGES[@]}" "${SSHD_PACKAGES[@]}"
unpack_server nginx /usr/sbin/nginx
unpack_server docker-registry /usr/bin/docker-registry
unpack_server openssh-server /usr/sbin/sshd
install_current_runtimes
