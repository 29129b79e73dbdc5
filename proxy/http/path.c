#include "http/path.h"

#include "http/path_steps.h"

// Past either of these a path is tangled. They bound the work that one request can cause.
enum {
    FORM_LIMIT = 64,
    FORM_BYTES_LIMIT = 256 * 1024,
};

enum {
    SHORT_PATH_BYTES = 1024
}; // over all its readings

static_assert(FORM_LIMIT <= 64, "a memo has a bit for each reading");

// All that steps have made of a path so far, each form once.
struct forms {
    struct slice items[FORM_LIMIT];
    size_t count, bytes;
    bool is_full;
};

static const struct slice no_reading = SLICE_INIT("");

static bool add_form(struct forms *forms, struct slice form, struct arena *arena) {
    for (size_t i = 0; i < forms->count; i++)
        if (slice_equal(forms->items[i], form))
            return true;
    forms->bytes += form.length;
    forms->is_full = forms->count == FORM_LIMIT || forms->bytes > FORM_BYTES_LIMIT;
    if (forms->is_full)
        return true;
    const char *copy = arena_copy(arena, form);
    forms->items[forms->count++] = (struct slice){copy, form.length};
    return copy != NULL;
}

static bool take_steps(struct forms *forms, struct slice form, unsigned steps,
                       struct arena *arena) {
    for (enum path_step step = 0; step < PATH_STEP_COUNT && !forms->is_full; step++) {
        if (!(steps & path_step_bit(step)))
            continue;
        SCOPED(buffer_free) struct buffer next = {0};
        path_step_apply(step, form, &next);
        if (next.failed || !add_form(forms, buffer_slice(&next), arena))
            return false;
    }
    return true;
}

// Takes every step from every form until nothing new appears, which covers every order of steps
// and any chain of servers. The forms that are spelled as readings are the readings.
static bool find_readings(struct path *path, struct arena *arena) {
    struct forms forms = {.items = {path->original}, .count = 1};
    struct slice readings[FORM_LIMIT];
    size_t count = 0;
    for (size_t i = 0; i < forms.count && !forms.is_full; i++) {
        unsigned steps = path_steps_for(forms.items[i]);
        if (!(steps & path_step_bit(PATH_RESPELL)))
            readings[count++] = forms.items[i];
        if (!take_steps(&forms, forms.items[i], steps, arena))
            return false;
    }
    if (forms.is_full) {
        path->readings = &no_reading;
        path->is_tangled = true;
        return true;
    }
    struct slice *kept = ARENA_NEW(arena, struct slice, count);
    if (!kept)
        return false;
    path->readings = memcpy(kept, readings, count * sizeof *kept);
    path->reading_count = count;
    return true;
}

bool path_parse(struct slice original, struct arena *arena, struct path *path,
                const char **problem) {
    *path = (struct path){.original = original, .reading_count = 1};
    *problem = NULL;
    if (slice_equal(original, SLICE("*"))) {
        path->readings = &no_reading;
        return true;
    }
    if (!slice_starts_with(original, SLICE("/"))) {
        *problem = "a path starts with '/'";
        return false;
    }
    if (path_steps_for(original) && !find_readings(path, arena))
        return false;
    if (original.length * path->reading_count <= SHORT_PATH_BYTES)
        return true;
    path->memos = ARENA_NEW(arena, struct path_memo, PATH_MEMO_COUNT);
    return path->memos != NULL;
}
