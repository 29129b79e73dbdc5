# shellcheck shell=bash
# Squid, to stand as a parent proxy.

# Its libraries and its error pages. None of them starts a service.
readonly SQUID_PACKAGES=(
    libcap2 libecap3 libgnutls30 libgssapi-krb5-2 libldap-2.5-0 libltdl7 libnetfilter-conntrack3
    libsystemd0 squid-common
)

install_packages "${SQUID_PACKAGES[@]}"
unpack_server squid /usr/sbin/squid
