#include "cli/sheet.h"

#include <stdio.h>

#include "cli/terminal.h"

enum {
    GAP = 2
};

// Waiting cells are escaped already, so a tab can end a cell and a newline a row.

void sheet_cell(struct sheet *sheet, struct slice text) {
    assert(sheet->column < SHEET_COLUMNS_MOST);
    size_t width = terminal_append(&sheet->cells, text.length ? text : SLICE("-"));
    buffer_append_byte(&sheet->cells, '\t');
    if (width > sheet->widths[sheet->column] && width <= SHEET_WIDTH_MOST)
        sheet->widths[sheet->column] = width;
    sheet->column++;
}

void sheet_end_row(struct sheet *sheet) {
    buffer_append_byte(&sheet->cells, '\n');
    sheet->column = 0;
}

void sheet_row(struct sheet *sheet, const char *const *cells) {
    for (; *cells; cells++)
        sheet_cell(sheet, slice_of(*cells));
    sheet_end_row(sheet);
}

static void align_row(const struct sheet *sheet, struct slice row, struct buffer *out) {
    struct slice cell;
    for (const size_t *width = sheet->widths; slice_next(&row, '\t', &cell); width++) {
        size_t taken = size_min(terminal_append(out, cell), *width);
        if (row.length)
            buffer_format(out, "%*s", (int)(*width - taken + GAP), "");
    }
    buffer_append_byte(out, '\n');
}

bool sheet_print(struct sheet *sheet) {
    SCOPED(buffer_free) struct buffer out = {.failed = sheet->cells.failed};
    struct slice rows = buffer_slice(&sheet->cells);
    for (struct slice row; slice_next(&rows, '\n', &row);)
        align_row(sheet, row, &out);
    sheet_free(sheet);
    const char *text = buffer_string(&out);
    if (text)
        (void)fputs(text, stdout);
    return text != NULL;
}

void sheet_free(struct sheet *sheet) {
    buffer_free(&sheet->cells);
}
