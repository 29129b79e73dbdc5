#include "admin/socket.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/file.h"

enum {
    CONNECT_WAIT_SECONDS = 10 // for room in the queue of a gateway that is stuck
};

// A socket's address holds only about a hundred bytes. A longer path goes by way of a descriptor
// of the directory, which must stay open for as long as the address is in use.
static bool locate(const char *state_dir, struct sockaddr_un *address, int *directory) {
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    size_t room = sizeof address->sun_path;
    if ((size_t)snprintf(address->sun_path, room, "%s/" ADMIN_SOCKET_NAME, state_dir) < room)
        return true;
    *directory = open(state_dir, O_PATH | O_DIRECTORY | O_CLOEXEC);
    snprintf(address->sun_path, room, "/proc/self/fd/%d/" ADMIN_SOCKET_NAME, *directory);
    return *directory >= 0;
}

int admin_socket_listen(const char *state_dir, struct error *error) {
    struct sockaddr_un address;
    SCOPED(file_close) int directory = -1;
    admin_socket_remove(state_dir);
    int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (listener >= 0 && locate(state_dir, &address, &directory) &&
        bind(listener, (struct sockaddr *)&address, sizeof address) == 0 &&
        chmod(address.sun_path, 0600) == 0 && listen(listener, SOMAXCONN) == 0)
        return listener;
    error_set_errno(error, "cannot listen on %s/" ADMIN_SOCKET_NAME, state_dir);
    file_close(&listener);
    return -1;
}

void admin_socket_remove(const char *state_dir) {
    struct sockaddr_un address;
    SCOPED(file_close) int directory = -1;
    if (locate(state_dir, &address, &directory))
        unlink(address.sun_path);
}

int admin_socket_connect(const char *state_dir, struct error *error) {
    struct sockaddr_un address;
    SCOPED(file_close) int directory = -1;
    struct timeval wait = {.tv_sec = CONNECT_WAIT_SECONDS};
    int client = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (client >= 0 && locate(state_dir, &address, &directory) &&
        setsockopt(client, SOL_SOCKET, SO_SNDTIMEO, &wait, sizeof wait) == 0 &&
        connect(client, (struct sockaddr *)&address, sizeof address) == 0)
        return client;
    if (errno == ENOENT || errno == ECONNREFUSED)
        error_set(error,
                  "no gateway is running on the state directory %s: start one with `tollhouse "
                  "serve`, or name its configuration with -c",
                  state_dir);
    else
        error_set_errno(error, "cannot connect to %s/" ADMIN_SOCKET_NAME, state_dir);
    file_close(&client);
    return -1;
}
