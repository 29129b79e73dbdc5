// The nftables rules inside a sandbox. As nft would write them, for each family:
//
//     chain redirect { type nat hook output priority -100; policy accept
//         udp dport 53 redirect
//         tcp dport 53 redirect
//         daddr != LOOPBACK meta l4proto tcp redirect to :4 }
//     chain refuse { type filter hook output priority 0; policy drop
//         daddr LOOPBACK accept
//         meta l4proto tcp accept
//         udp sport 53 accept }
//
// A packet that is dropped on its way out fails the call that sent it, so nothing waits.
#pragma once

#include "base/error.h"

enum {
    RULESET_DNS_PORT = 53,
    RULESET_TCP_PORT = 4 // assigned to no service, and never chosen by the kernel
};

// Leaves a close-on-exec socket open for the life of the process: closing one just after a change
// can wait for the kernel to finish tidying up.
MUST_USE bool ruleset_install(bool ipv6, struct error *error);
