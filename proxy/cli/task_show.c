#include "cli/api.h"
#include "cli/commands.h"
#include "cli/print.h"

static enum status print_members(json_t *task) {
    struct sheet sheet = {0};
    for (void *at = json_object_iter(task); at; at = json_object_iter_next(task, at)) {
        sheet_cell(&sheet, slice_of(json_object_iter_key(at)));
        print_cell(&sheet, json_object_iter_value(at));
        sheet_end_row(&sheet);
    }
    return print_sheet(&sheet);
}

static enum status run(const struct invocation *invocation) {
    SCOPED(buffer_free) struct buffer target = {0};
    api_task_path(&target, invocation->operand);
    json_auto_t *task = NULL;
    enum status status = api_call(invocation, "GET", &target, NULL, &task);
    if (status != STATUS_OK)
        return status;
    return invocation->json ? print_json(task) : print_members(task);
}

const struct command command_task_show = {
    .name = "show",
    .summary = "Describe a task, live or ended",
    .operand = "ID",
    .json = true,
    .run = run,
};
