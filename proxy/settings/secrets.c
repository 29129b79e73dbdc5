// `secrets`. No message here repeats `from` or `env`, where people paste the key itself.
#include "http/head.h"
#include "settings/preset.h"
#include "settings/sections.h"
#include "task/environment.h"

struct draft {
    struct secret *secret;
    const struct node *hosts, *inject;
};

static bool is_variable_name(struct slice name) {
    for (size_t i = 0; i < name.length; i++)
        if (!ascii_is_letter(name.data[i]) && name.data[i] != '_' &&
            !(i > 0 && ascii_is_digit(name.data[i])))
            return false;
    return name.length > 0;
}

// Many keys are valid as names, and this one would be handed to the sandbox.
static bool is_pasted_key(const struct node *node) {
    return secret_resembles_key(node->text) && strpbrk(node->text.data, "0123456789") &&
           strpbrk(node->text.data, "abcdefghijklmnopqrstuvwxyz");
}

bool read_secret_source(struct reader *reader, const struct node *node, struct secret *secret) {
    if (!expect_text(reader, node, "env:NAME or file:PATH, with no space after the colon"))
        return false;
    secret->source_place = reader_place(reader, node);
    if (!secret->source_place)
        return false;
    struct slice name = node->text;
    if (slice_skip(&name, SLICE("file:"))) {
        secret->source = SECRET_FROM_FILE;
        return read_path_in(reader, node, slice_trim(name), &secret->source_name);
    }
    if (slice_starts_with(name, SLICE("command:")))
        return reader_refuse_unsupported(reader, node, "secrets from \"command:\"");
    if (slice_starts_with(name, SLICE("vault:")))
        return reader_refuse_unsupported(reader, node, "secrets from \"vault:\"");
    if (!slice_skip(&name, SLICE("env:")) || !is_variable_name(slice_trim(name)))
        return READ_FAIL(reader, node,
                         "%s: write env:NAME (with no $) or file:PATH; the key itself never goes "
                         "in this file",
                         reader->key);
    secret->source = SECRET_FROM_ENVIRONMENT;
    secret->source_name = reader_copy(reader, slice_trim(name));
    return secret->source_name != NULL;
}

static bool read_source(struct reader *reader, const struct node *node, void *target) {
    return read_secret_source(reader, node, ((struct draft *)target)->secret);
}

static bool read_variable(struct reader *reader, const struct node *node, void *target) {
    if (!is_variable_name(node->text) || is_pasted_key(node))
        return READ_FAIL(
            reader, node,
            "env: write a variable name of letters, digits and _, with no $ and no "
            "digit first, such as OPENAI_API_KEY; the key itself never goes in this file");
    // These tell a sandbox how to reach the gateway, or how to run anything at all.
    if (task_environment_reserves(node->text) || http_list_contains(SLICE("PATH,HOME"), node->text))
        return refuse_value(reader, node, "a sandbox needs that variable; choose another name");
    const char **variable = target;
    *variable = reader_copy(reader, node->text);
    return *variable != NULL;
}

static bool read_variables(struct reader *reader, const struct node *node, void *target) {
    struct secret *secret = ((struct draft *)target)->secret;
    secret->variables =
        READ_LIST(reader, node, read_variable, const char *, &secret->variable_count);
    return secret->variables != NULL;
}

static bool read_others(struct reader *reader, const struct node *node, void *target) {
    unsigned choice = 0;
    if (!read_choice(reader, node, "refuse, replace, pass", &choice))
        return false;
    ((struct draft *)target)->secret->other_credentials = (enum other_credentials)choice;
    return true;
}

static bool read_cleartext(struct reader *reader, const struct node *node, void *target) {
    return read_flag(reader, node, &((struct draft *)target)->secret->cleartext);
}

// Whether anyone at all could come by a name or an address that matches.
static bool is_open_to_all(const struct host_pattern *pattern) {
    enum {
        WIDEST_V4_BITS = 96 + 8, // 10.0.0.0/8
        WIDEST_V6_BITS = 7       // fc00::/7
    };
    const struct slice unsold =
        SLICE("corp,example,home,internal,invalid,lan,local,localhost,test");
    if (pattern->kind == HOST_PATTERN_BELOW)
        return !slice_contains(pattern->name, '.') && !http_list_contains(unsold, pattern->name);
    if (pattern->kind == HOST_PATTERN_RANGE)
        return pattern->range.bits <
               (address_is_v4(&pattern->range.base) ? WIDEST_V4_BITS : WIDEST_V6_BITS);
    return pattern->kind == HOST_PATTERN_ANY;
}

static bool read_host(struct reader *reader, const struct node *node, void *target) {
    struct host_pattern *pattern = target;
    if (!expect_text(reader, node, "a host such as api.example.com"))
        return false;
    if (!host_pattern_parse(node->text, PORTS_ALL, reader->arena, pattern, reader->document.error))
        return reader_blame(reader, node);
    return !is_open_to_all(pattern) ||
           refuse_value(reader, node, "anyone could receive the secret; name the API's own hosts");
}

static bool read_slot(struct reader *reader, const struct node *node, struct slot *slot) {
    const char *problem = NULL;
    if (!expect_text(reader, node, "bearer, header:NAME, basic:USER or query:NAME"))
        return false;
    const char *text = reader_copy(reader, node->text);
    return text && (slot_parse(slice_of(text), slot, &problem) ||
                    READ_FAIL(reader, node, "inject: %s", problem));
}

// Adds the slots in `node` to the secret's, and makes them the site's.
static bool read_slots(struct reader *reader, const struct node *node, struct slot *slots,
                       struct secret *secret, struct secret_site *site) {
    site->first_slot = secret->slot_count;
    site->slot_count = node_item_count(node);
    if (site->slot_count == 0)
        return READ_FAIL(reader, node, "inject: give at least one slot, such as bearer");
    for (size_t i = 0; i < site->slot_count; i++)
        if (!read_slot(reader, node_item(node, i), &slots[secret->slot_count++]))
            return false;
    return true;
}

static bool read_same_slots(struct reader *reader, const struct node *node, struct secret *secret) {
    struct slot *slots = reader_allocate(reader, node_item_count(node), sizeof *slots);
    struct secret_site *sites = reader_allocate(reader, 1, sizeof *sites);
    if (!slots || !sites)
        return false;
    sites->host = (struct host_pattern){.kind = HOST_PATTERN_ANY, .ports = PORTS_ALL};
    secret->slots = slots;
    secret->sites = sites;
    secret->site_count = 1;
    return read_slots(reader, node, slots, secret, sites);
}

static bool read_site_host(struct reader *reader, const struct node *key,
                           const struct secret *secret, struct host_pattern *host) {
    if (http_list_contains(SLICE("header,basic,query"), key->text))
        return READ_FAIL(reader, key, "inject: write %s:NAME, with no space after the colon",
                         key->text.data);
    if (!host_pattern_parse(key->text, PORTS_ALL, reader->arena, host, reader->document.error))
        return reader_blame(reader, key);
    for (size_t i = 0; i < secret->site_count; i++)
        if (host_pattern_covers(&secret->sites[i].host, host) &&
            host_pattern_covers(host, &secret->sites[i].host))
            return refuse_value(reader, key, "it is a duplicate in another spelling; remove one");
    for (size_t i = 0; i < secret->host_count; i++)
        if (host_pattern_covers(&secret->hosts[i], host) ||
            host_pattern_covers(host, &secret->hosts[i]))
            return true;
    return refuse_value(reader, key, "it is not among the secret's hosts; add it to `hosts`");
}

static bool read_slots_by_host(struct reader *reader, const struct node *node,
                               struct secret *secret) {
    size_t total = 0;
    for (size_t i = 0; i < node->count; i++)
        total += node_item_count(node_value(node, i));
    struct slot *slots = reader_allocate(reader, total, sizeof *slots);
    struct secret_site *sites = reader_allocate(reader, node->count, sizeof *sites);
    if (!slots || !sites)
        return false;
    secret->slots = slots;
    secret->sites = sites;
    for (size_t i = 0; i < node->count; i++, secret->site_count++)
        if (!read_site_host(reader, node_key(node, i), secret, &sites[i].host) ||
            !read_slots(reader, node_value(node, i), slots, secret, &sites[i]))
            return false;
    return true;
}

static bool has_site_for(const struct secret *secret, const struct host_pattern *host) {
    for (size_t i = 0; i < secret->site_count; i++)
        if (host_pattern_covers(&secret->sites[i].host, host))
            return true;
    return false;
}

static bool read_places(struct reader *reader, const struct draft *draft) {
    struct secret *secret = draft->secret;
    reader->key = "hosts";
    secret->hosts =
        READ_LIST(reader, draft->hosts, read_host, struct host_pattern, &secret->host_count);
    reader->key = "inject";
    bool is_by_host = draft->inject->kind == NODE_MAPPING;
    if (!secret->hosts ||
        !(is_by_host ? read_slots_by_host : read_same_slots)(reader, draft->inject, secret))
        return false;
    reader->key = "hosts";
    for (size_t i = 0; i < secret->host_count; i++)
        if (!has_site_for(secret, &secret->hosts[i]))
            return refuse_value(reader, node_item(draft->hosts, i),
                                "`inject` gives it no slot; add it there");
    return true;
}

bool read_secret_definition(struct reader *reader, const struct node *name, const struct node *node,
                            struct secret *secret) {
    static const struct key keys[] = {
        {"from", read_source, 0, EMPTY_IS_READ},
        {"hosts", read_later, offsetof(struct draft, hosts), EMPTY_IS_READ},
        {"inject", read_later, offsetof(struct draft, inject), EMPTY_IS_ABSENT},
        {"env", read_variables, 0, EMPTY_IS_ABSENT},
        {"other_credentials", read_others, 0, EMPTY_IS_ABSENT},
        {"cleartext", read_cleartext, 0, EMPTY_IS_ABSENT},
        {.name = "meter"},
        {0},
    };
    static const struct node bearer = {.kind = NODE_TEXT, .text = SLICE_INIT("bearer")};
    struct draft draft = {.secret = secret, .inject = &bearer};
    reader->key = "secrets";
    if (!read_name(reader, name, &secret->name))
        return false;
    reader->key = "a secret";
    if (!read_keys(reader, node, keys, &draft))
        return false;
    if (!secret->source_name)
        return READ_FAIL(reader, name, "this secret has no source; add \"from: env:NAME\"");
    if (!draft.hosts)
        return READ_FAIL(reader, name,
                         "this secret can go nowhere; add \"hosts: [api.example.com]\"");
    return read_places(reader, &draft) &&
           (table_put(&reader->secrets, slice_of(secret->name), secret) ||
            error_no_memory(reader->document.error));
}

bool allocate_secrets(struct reader *reader, size_t count, struct settings *settings) {
    settings->secrets =
        reader_allocate(reader, count + preset_file_count, sizeof *settings->secrets);
    return settings->secrets != NULL;
}

bool read_secrets(struct reader *reader, const struct node *node, void *target) {
    struct settings *settings = target;
    if (!expect_mapping(reader, node, "NAME") || !allocate_secrets(reader, node->count, settings))
        return false;
    settings->secret_count = node->count;
    for (size_t i = 0; i < node->count; i++)
        if (!read_secret_definition(reader, node_key(node, i), node_value(node, i),
                                    &settings->secrets[i]))
            return false;
    return true;
}
