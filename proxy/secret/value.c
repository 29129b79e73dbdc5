#include "secret/value.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "base/file.h"

// Pages of its own: this header, and then the bytes of each rendering.
struct secret_value {
    size_t size;
    struct slice renderings[]; // one for each slot
};

enum {
    PERCENT_GROWTH = 3, // no encoding makes more of a byte
    RENDERING_OVERHEAD = 2 * SLOT_TEXT_LIMIT
};

// A buffer that outgrew its first block would leave that block unwiped.
static_assert(PERCENT_GROWTH * SECRET_VALUE_LIMIT + RENDERING_OVERHEAD < BUFFER_PAYLOAD,
              "a rendering fits in one block");

// An operator may have pasted the key itself after "env:" or "file:".
static const char *describe_source(const struct secret *secret) {
    const char *slash = strrchr(secret->source_name, '/');
    if (secret_resembles_key(slice_of(slash ? slash + 1 : secret->source_name)))
        return "that `from` names";
    return secret->source_name;
}

static bool read_source(const struct secret *secret, struct buffer *contents, struct error *error) {
    if (secret->source == SECRET_FROM_FILE) {
        errno = 0;
        if (file_read(secret->source_name, SECRET_VALUE_LIMIT, contents, error))
            return true;
        if (errno)
            return error_set_errno(error, "cannot read the file %s", describe_source(secret));
    } else {
        const char *value = getenv(secret->source_name);
        if (!value)
            return error_set(error, "the variable %s is not set; export it to the gateway",
                             describe_source(secret));
        buffer_append(contents, slice_first(slice_of(value), SECRET_VALUE_LIMIT + 1));
    }
    return !contents->failed || error_no_memory(error);
}

static bool is_space(char c) {
    return slice_contains(SLICE(" \t\r\n"), c);
}

// Without what editors and `echo` put around a line.
static struct slice unwrap(struct slice text) {
    slice_skip(&text, SLICE("\xef\xbb\xbf"));
    while (text.length && is_space(text.data[0]))
        text = slice_after(text, 1);
    while (text.length && is_space(text.data[text.length - 1]))
        text.length--;
    return text;
}

static const char *find_problem(struct slice contents) {
    struct slice value = unwrap(contents);
    if (contents.length > SECRET_VALUE_LIMIT)
        return "is larger than 16 KiB; it should hold the key alone";
    if (value.length == 0)
        return "is empty";
    if (slice_starts_with(value, SLICE("\xff\xfe")) || slice_starts_with(value, SLICE("\xfe\xff")))
        return "is in UTF-16; save it as UTF-8";
    if (slice_starts_with(value, SLICE(PLACEHOLDER_PREFIX)))
        return "holds a task's placeholder; give the gateway the real key";
    for (size_t i = 0; i < value.length; i++)
        if ((unsigned char)value.data[i] < ' ' || value.data[i] == '\x7f')
            return "has a control character or a second line; it should hold the key alone";
    return NULL;
}

static bool map_pages(struct secret *secret, size_t size, struct error *error) {
    void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED)
        return error_no_memory(error);
    secret->value = pages;
    secret->value->size = size;
    (void)mlock(pages, size); // keeps it out of swap, where the process's limit allows
    return madvise(pages, size, MADV_DONTDUMP) == 0 ||
           error_set_errno(error, "cannot keep the value out of core files");
}

static bool keep(struct secret *secret, struct slice value, struct error *error) {
    size_t header = sizeof(struct secret_value) + secret->slot_count * sizeof(struct slice);
    size_t room = PERCENT_GROWTH * value.length + RENDERING_OVERHEAD;
    if (!map_pages(secret, header + secret->slot_count * room, error))
        return false;
    for (size_t i = 0; i < secret->slot_count; i++) {
        SCOPED(buffer_wipe) struct buffer rendered = {0};
        slot_render(&secret->slots[i], value, &rendered);
        if (rendered.failed)
            return error_no_memory(error);
        struct slice text = buffer_slice(&rendered);
        assert(text.length <= room && secret->value);
        char *place = (char *)secret->value + header + i * room;
        secret->value->renderings[i] =
            (struct slice){memcpy(place, text.data, text.length), text.length};
    }
    return true;
}

bool secret_load_text(struct secret *secret, struct slice contents, struct error *error) {
    secret_unload(secret);
    const char *problem = find_problem(contents);
    if (problem)
        return error_set(error, "the %s %s %s",
                         secret->source == SECRET_FROM_FILE ? "file" : "variable",
                         describe_source(secret), problem);
    if (keep(secret, unwrap(contents), error))
        return true;
    secret_unload(secret);
    return false;
}

bool secret_load(struct secret *secret, struct error *error) {
    SCOPED(buffer_wipe) struct buffer contents = {0};
    secret_unload(secret);
    return read_source(secret, &contents, error) &&
           secret_load_text(secret, buffer_slice(&contents), error);
}

void secret_unload(struct secret *secret) {
    if (!secret->value)
        return;
    size_t size = secret->value->size;
    explicit_bzero(secret->value, size);
    munmap(secret->value, size);
    secret->value = NULL;
}

struct slice secret_rendering(const struct secret *secret, const struct slot *slot) {
    size_t index = (size_t)(slot - secret->slots);
    assert(secret->value && index < secret->slot_count);
    return secret->value->renderings[index];
}
