#include "net/redirect.h"

#include "base/file.h"

void redirects_close(struct redirects *redirects) {
    while (redirects->count)
        file_close(&redirects->items[--redirects->count].socket);
}
