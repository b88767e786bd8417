/* Preloaded by the sandbox where it has no network namespace: "any address" becomes 127.0.0.1. */
#include <netinet/in.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's are reserved
int bind(int fd, __CONST_SOCKADDR_ARG address, socklen_t length)
{
    struct sockaddr_in loopback;
    const struct sockaddr *target = address.__sockaddr__;
    if (length >= sizeof loopback && target->sa_family == AF_INET) {
        memcpy(&loopback, target, sizeof loopback);
        if (loopback.sin_addr.s_addr == htonl(INADDR_ANY)) {
            loopback.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
            return (int)syscall(SYS_bind, fd, &loopback, sizeof loopback);
        }
    }
    return (int)syscall(SYS_bind, fd, target, length);
}
