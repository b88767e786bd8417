#include "gpuguard/ports/sockets.h"

#include <errno.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

static bool port_is_free(unsigned port)
{
    static const int on = 1;
    static const int off = 0;
    struct sockaddr_in6 any6 = {.sin6_family = AF_INET6, .sin6_port = htons((uint16_t)port)};
    struct sockaddr_in any4 = {.sin_family = AF_INET, .sin_port = htons((uint16_t)port)};
    int fd = socket(AF_INET6, SOCK_STREAM | SOCK_CLOEXEC, 0);
    bool both = fd >= 0;
    if (both)
        setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &off, sizeof off);
    else
        fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return true;
    /* Without this, the last job's connections in TIME_WAIT would make the port look taken. */
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    int bound = both ? bind(fd, (const struct sockaddr *)&any6, sizeof any6)
                     : bind(fd, (const struct sockaddr *)&any4, sizeof any4);
    bool is_free = bound == 0 || errno != EADDRINUSE;
    close(fd);
    return is_free;
}

bool gg_range_is_free(struct gg_range range)
{
    for (unsigned port = range.first; port <= range.last; port++)
        if (!port_is_free(port))
            return false;
    return true;
}
