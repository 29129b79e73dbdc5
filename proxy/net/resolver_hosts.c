#include "net/resolver_hosts.h"

#include "base/file.h"

enum {
    HOSTS_FILE_LIMIT = 64 * 1024 * 1024
};

struct listing {
    struct address address;
    struct listing *next;
};

static bool is_blank(char c) {
    return c == ' ' || c == '\t' || c == '\r';
}

static bool next_word(struct slice *line, struct slice *word) {
    while (line->length && is_blank(line->data[0]))
        *line = slice_after(*line, 1);
    size_t length = 0;
    while (length < line->length && !is_blank(line->data[length]))
        length++;
    *word = slice_first(*line, length);
    *line = slice_after(*line, length);
    return length > 0;
}

static bool add(struct hosts_file *hosts, struct slice word, const struct address *address) {
    char *text = arena_copy(&hosts->arena, word);
    struct listing *listing = ARENA_NEW(&hosts->arena, struct listing, 1);
    if (!text || !listing)
        return false;
    for (size_t i = 0; i < word.length; i++)
        text[i] = ascii_lower(text[i]);
    struct slice name = {text, word.length};
    listing->address = *address;
    struct listing *last = table_get(&hosts->names, name);
    if (!last)
        return table_put(&hosts->names, name, listing);
    for (size_t count = 1; count < LOOKUP_ADDRESS_LIMIT && !address_equal(&last->address, address);
         count++, last = last->next)
        if (!last->next)
            last->next = listing;
    return true;
}

bool hosts_file_read(struct hosts_file *hosts, const char *path, struct error *error) {
    SCOPED(buffer_free) struct buffer contents = {0};
    if (file_exists(path) && !file_read(path, HOSTS_FILE_LIMIT, &contents, error))
        return false;
    struct slice rest = buffer_slice(&contents);
    for (struct slice line; slice_next(&rest, '\n', &line);) {
        struct slice words;
        struct slice word;
        struct address address;
        slice_split(line, '#', &words, &word);
        if (!next_word(&words, &word) || !address_parse(word, &address))
            continue;
        while (next_word(&words, &word))
            if (!add(hosts, word, &address))
                return error_no_memory(error);
    }
    return true;
}

void hosts_file_free(struct hosts_file *hosts) {
    table_free(&hosts->names);
    arena_free(&hosts->arena);
}

size_t hosts_file_find(const struct hosts_file *hosts, struct slice name,
                       struct address addresses[LOOKUP_ADDRESS_LIMIT]) {
    size_t count = 0;
    for (const struct listing *next = table_get(&hosts->names, name); next; next = next->next)
        addresses[count++] = next->address;
    return count;
}
