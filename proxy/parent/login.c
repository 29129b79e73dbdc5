#include "parent/login.h"

#include <sys/mman.h>

#include "base/encoding.h"
#include "secret/value.h"

static bool read_source(struct secret source, struct buffer *text, struct error *error) {
    static const struct slot as_it_is = {.kind = SLOT_HEADER};
    source.slots = &as_it_is;
    source.slot_count = 1;
    if (!secret_load(&source, error))
        return false;
    struct slice value = secret_rendering(&source, &as_it_is);
    bool has_password = slice_contains(value, ':');
    buffer_append(text, value);
    secret_unload(&source);
    return has_password || error_set(error, "it has no colon; it should be USER:PASSWORD");
}

static void read_url(struct slice in_url, struct buffer *text) {
    percent_decode(text, in_url);
    if (!slice_contains(in_url, ':'))
        buffer_append_byte(text, ':');
}

static bool keep(struct parent_login *login, struct slice field, struct error *error) {
    login->pages =
        mmap(NULL, field.length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (login->pages == MAP_FAILED) {
        login->pages = NULL;
        return error_no_memory(error);
    }
    (void)mlock(login->pages, field.length); // where the process's limit allows
    login->field = (struct slice){memcpy(login->pages, field.data, field.length), field.length};
    return madvise(login->pages, field.length, MADV_DONTDUMP) == 0 ||
           error_set_errno(error, "cannot keep it out of core files");
}

bool parent_login_load(struct parent_login *login, struct error *error) {
    SCOPED(buffer_wipe) struct buffer text = {0};
    SCOPED(buffer_wipe) struct buffer field = {0};
    parent_login_unload(login);
    if (login->in_url.length)
        read_url(login->in_url, &text);
    else if (!login->source.source_name)
        return true;
    else if (!read_source(login->source, &text, error))
        return false;
    buffer_append(&field, SLICE("Basic "));
    base64_encode(&field, buffer_slice(&text));
    return text.failed || field.failed ? error_no_memory(error)
                                       : keep(login, buffer_slice(&field), error);
}

void parent_login_unload(struct parent_login *login) {
    if (!login->pages)
        return;
    explicit_bzero(login->pages, login->field.length);
    munmap(login->pages, login->field.length);
    login->pages = NULL;
    login->field = (struct slice){0};
}
