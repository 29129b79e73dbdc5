#include "cli/api.h"
#include "cli/commands.h"
#include "cli/print.h"

static const struct {
    const char *heading, *member;
} columns[] = {
    {"ID", "id"},           {"POLICY", "policy"},           {"TENANT", "tenant"},
    {"EXPIRES", "expires"}, {"CONNECTIONS", "connections"}, {"SOURCES", "sources"},
    {"LABELS", "labels"},
};

static enum status print_table(const json_t *tasks) {
    struct sheet sheet = {0};
    for (size_t column = 0; column < COUNT_OF(columns); column++)
        sheet_cell(&sheet, slice_of(columns[column].heading));
    sheet_end_row(&sheet);
    for (size_t row = 0; row < json_array_size(tasks); row++) {
        for (size_t column = 0; column < COUNT_OF(columns); column++)
            print_cell(&sheet, json_object_get(json_array_get(tasks, row), columns[column].member));
        sheet_end_row(&sheet);
    }
    return print_sheet(&sheet);
}

static enum status run(const struct invocation *invocation) {
    SCOPED(buffer_free) struct buffer target = {0};
    buffer_append(&target, SLICE("/v1/tasks"));
    api_pass_option(&target, invocation, "tenant", "tenant");
    api_pass_option(&target, invocation, "label", "label");
    json_auto_t *answer = NULL;
    enum status status = api_call(invocation, "GET", &target, NULL, &answer);
    if (status != STATUS_OK)
        return status;
    const json_t *tasks = json_object_get(answer, "tasks");
    return invocation->json ? print_json_lines(tasks) : print_table(tasks);
}

const struct command command_task_list = {
    .name = "list",
    .summary = "List the live tasks, oldest first",
    .options =
        {
            {.name = "tenant", .value = "NAME", .help = "only this tenant's"},
            {.name = "label",
             .value = "NAME=VALUE",
             .help = "only those with this label",
             .repeats = true},
        },
    .json = true,
    .run = run,
};
