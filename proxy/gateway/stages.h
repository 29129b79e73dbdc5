// The stages of an exchange, by the file that holds them. exchange.c puts them in order.
#pragma once

#include "gateway/exchange.h"

// admit.c: who is asking, and may they ask anything?
enum step stage_identify_task(struct exchange *exchange);
enum step stage_admit(struct exchange *exchange);

// destination.c: what is being asked for?
enum step stage_parse_destination(struct exchange *exchange);

// permit.c: what does the policy say?
enum step stage_judge(struct exchange *exchange);
enum step stage_screen_credentials(struct exchange *exchange);
enum step stage_check_addresses(struct exchange *exchange);
struct permit exchange_permit(const struct exchange *exchange, const struct address *address);
struct credential_scope exchange_credential_scope(const struct exchange *exchange);

// connect.c: the client's side of a CONNECT.
enum step stage_accept_connect(struct exchange *exchange);
enum step stage_check_server_name(struct exchange *exchange);
enum step stage_open_tls(struct exchange *exchange);
enum step stage_await_request(struct exchange *exchange);

// route.c: the way to the upstream.
enum step stage_reuse_link(struct exchange *exchange);
enum step stage_resolve(struct exchange *exchange);
enum step stage_dial(struct exchange *exchange);
bool exchange_is_safe_to_repeat(const struct exchange *exchange);

// relay.c: the traffic.
enum step stage_inject(struct exchange *exchange);
enum step stage_relay(struct exchange *exchange);
