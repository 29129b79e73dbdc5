#include <signal.h>

#include "cli/api.h"
#include "cli/commands.h"
#include "cli/print.h"

static bool add_label(json_t *labels, const char *label, struct error *error) {
    struct slice name, value;
    if (!slice_split(slice_of(label), '=', &name, &value))
        return error_set(error, "--label takes NAME=VALUE, not \"%s\"", label);
    if (json_object_getn(labels, name.data, name.length))
        return error_set(error, "the label %.*s is given twice", SLICE_FORMAT(name));
    return json_object_setn_new(labels, name.data, name.length,
                                json_stringn(value.data, value.length)) == 0 ||
           error_no_memory(error);
}

static bool add_option(json_t *body, const struct given_option *given, struct error *error) {
    json_auto_t *text = json_string(given->value);
    if (!text)
        return error_set(error, "--%s is not valid UTF-8", given->name);
    if (strcmp(given->name, "label") == 0)
        return add_label(json_object_get(body, "labels"), given->value, error);
    if (strcmp(given->name, "source") == 0)
        return json_array_append(json_object_get(body, "sources"), text) == 0 ||
               error_no_memory(error);
    const char *key = strcmp(given->name, "ca-bundle") == 0 ? "ca_bundle" : given->name;
    return json_object_set(body, key, text) == 0 || error_no_memory(error);
}

static bool fill_body(json_t *body, const struct invocation *invocation, struct error *error) {
    for (const struct command_option *option = command_task_create.options; option->name;
         option++) {
        struct given_option given = {.name = option->name};
        for (size_t cursor = 0; (given.value = invocation_next(invocation, given.name, &cursor));)
            if (!add_option(body, &given, error))
                return false;
    }
    return true;
}

// The task lives whether or not its output arrives, so a failure must not leave it nameless.
static enum status hand_over(const struct invocation *invocation, const json_t *task) {
    (void)signal(SIGPIPE, SIG_IGN);
    enum status status =
        invocation->json ? print_json(task) : print_exports(json_object_get(task, "env"));
    if (command_flush(status) == STATUS_OK)
        return STATUS_OK;
    return command_fail("the task %s was made all the same: `task env` prints it again, and `task "
                        "end` ends it",
                        json_string_value(json_object_get(task, "id")));
}

static enum status run(const struct invocation *invocation) {
    struct error error;
    json_auto_t *body = json_pack("{s[] s{}}", "sources", "labels");
    if (!body)
        return command_fail("out of memory");
    if (!fill_body(body, invocation, &error))
        return command_misused(invocation, "%s", error.message);
    SCOPED(buffer_free) struct buffer target = {0};
    buffer_append(&target, SLICE("/v1/tasks"));
    json_auto_t *answer = NULL;
    enum status status = api_call(invocation, "POST", &target, body, &answer);
    return status == STATUS_OK ? hand_over(invocation, answer) : status;
}

const struct command command_task_create = {
    .name = "create",
    .summary = "Make a task, and print the environment for its sandbox",
    .details = "The output is shell lines:\n"
               "  eval \"$(tollhouse task create --policy coding)\"",
    .options =
        {
            {.name = "policy",
             .value = "NAME",
             .help = "what the task may reach",
             .required = true},
            {.name = "id",
             .value = "ID",
             .help = "1 to 128 of A-Z a-z 0-9 . _ -, never used before (default: random)"},
            {.name = "ttl",
             .value = "DURATION",
             .help = "how long it lives, such as 90s or 8h (default: 1h)"},
            {.name = "source",
             .value = "ADDRESS",
             .help = "a client address that needs no login",
             .repeats = true},
            {.name = "placeholder",
             .value = "KIND",
             .help = "random (default), or fixed: alike in all such tasks; needs --source"},
            {.name = "tenant", .value = "NAME", .help = "whose task it is; goes into its records"},
            {.name = "label",
             .value = "NAME=VALUE",
             .help = "anything to find it by later",
             .repeats = true},
            {.name = "ca-bundle",
             .value = "PATH",
             .help = "where the sandbox has its copy of `tollhouse ca --bundle`"},
        },
    .json = true,
    .run = run,
};
