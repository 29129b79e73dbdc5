// Rows in aligned columns on standard output. Whatever a cell holds stays text in a terminal.
// All zeroes is an empty sheet. Headings are simply its first row.
#pragma once

#include "base/buffer.h"

enum {
    SHEET_COLUMNS_MOST = 12,
    SHEET_WIDTH_MOST = 48, // a wider cell is shown whole, but does not widen its column
};

struct sheet {
    struct buffer cells; // waiting to be printed
    size_t widths[SHEET_COLUMNS_MOST];
    size_t column;
};

// Adds a cell to the row. An empty one is shown as "-".
void sheet_cell(struct sheet *sheet, struct slice text);
void sheet_end_row(struct sheet *sheet);
// A whole row, from strings that end with NULL.
void sheet_row(struct sheet *sheet, const char *const *cells);

// Prints the rows that are waiting and frees them. Columns keep their widths, so a long or endless
// list can be printed in batches. False if memory ran out.
MUST_USE bool sheet_print(struct sheet *sheet);
// Drops the rows that are waiting. For SCOPED().
void sheet_free(struct sheet *sheet);
