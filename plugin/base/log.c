#include "gpuguard/base/log.h"

#include "gpuguard/base/text.h"

#include <errno.h>
#include <stdarg.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <syslog.h>
#include <unistd.h>

/*
 * Not syslog(3): it blocks when the daemon is stuck, takes a lock that is unsafe after a fork, and
 * shares its tag with the host program.
 */
static void send_line(const struct gg_text *line)
{
    static const struct sockaddr_un address = {.sun_family = AF_UNIX, .sun_path = "/dev/log"};
    static const int types[] = {SOCK_DGRAM, SOCK_STREAM};
    for (size_t i = 0; i < GG_COUNT(types); i++) {
        int fd = socket(AF_UNIX, types[i] | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
        if (fd < 0)
            return;
        bool connected = connect(fd, (const struct sockaddr *)&address, sizeof address) == 0;
        bool wrong_type = !connected && errno == EPROTOTYPE;
        /* On a stream, the terminator ends the record. */
        if (connected)
            (void)send(fd, line->data, line->length + (types[i] == SOCK_STREAM), MSG_NOSIGNAL);
        close(fd);
        if (!wrong_type)
            return;
    }
}

static void add_field(struct gg_text *line, const char *key, const char *value)
{
    struct gg_label label = gg_escaped(value);
    gg_text_add(line, " %s=", key);
    if (label.text[0] && !strpbrk(label.text, " \"'=\\"))
        gg_text_add(line, "%s", label.text);
    else
        gg_text_add_json(line, label.text);
}

void gg_log(int priority, const char *event, ...)
{
    char buffer[2048];
    struct gg_text line = GG_TEXT(buffer);
    gg_text_add(&line, "<%d>gpuguard[%d]: event=%s", LOG_USER | priority, (int)getpid(), event);
    va_list fields;
    va_start(fields, event);
    for (const char *key; (key = va_arg(fields, const char *));) {
        const char *value = va_arg(fields, const char *);
        if (value)
            add_field(&line, key, value);
    }
    va_end(fields);
    send_line(&line);
}
