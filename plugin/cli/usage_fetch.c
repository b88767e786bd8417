#include "usage_fetch.h"

#include "commands.h"
#include "output.h"

#include "gpuguard/base/child.h"
#include "gpuguard/base/environment.h"

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define NAME_MARK "gpuguard-node"

enum { ANSWER_WAIT_MS = 5000, NODES_WAIT_SECONDS = 60, LATE_SAMPLE_MS = 3000 };

/* An abstract name needs no folder, so it works under a private /tmp and leaves nothing behind. */
static socklen_t name_socket(uint32_t job, const char *node, struct sockaddr_un *address)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    struct gg_text name = gg_text_in(address->sun_path + 1, sizeof address->sun_path - 1);
    gg_text_add(&name, "gpuguard-usage-%u-%u-%s", (unsigned)getuid(), job, node);
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + name.length);
}

/* Anyone may take such a name, or connect to it. */
static bool is_same_user(int socket)
{
    struct ucred peer;
    socklen_t size = sizeof peer;
    return getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == getuid();
}

int gg_usage_listen(uint32_t job, const char *node)
{
    struct sockaddr_un address;
    socklen_t size = name_socket(job, node, &address);
    int listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (listener < 0 ||
        (bind(listener, (struct sockaddr *)&address, size) == 0 && listen(listener, 64) == 0))
        return listener;
    close(listener);
    return -1;
}

void gg_usage_serve(int listener, const struct gg_usage_record *record)
{
    int visitor = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (visitor < 0)
        return;
    if (record->written_at_ms && is_same_user(visitor))
        send(visitor, record, gg_usage_record_size(record), MSG_NOSIGNAL);
    close(visitor);
}

bool gg_usage_ask_meter(uint32_t job, const char *node, struct gg_usage_record *record)
{
    struct sockaddr_un address;
    socklen_t size = name_socket(job, node, &address);
    struct pollfd meter = {.fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0),
                           .events = POLLIN};
    if (meter.fd < 0)
        return false;
    ssize_t got = 0;
    if (connect(meter.fd, (struct sockaddr *)&address, size) == 0 && is_same_user(meter.fd) &&
        poll(&meter, 1, ANSWER_WAIT_MS) == 1)
        got = recv(meter.fd, record, sizeof *record, 0);
    close(meter.fd);
    record->is_current = true;
    return got > 0 && gg_usage_record_make_safe(record, (size_t)got);
}

struct gg_side_step_result gg_usage_ask_nodes(const struct gg_job_state *job, unsigned node_count)
{
    static const char *const words[] = {GG_USAGE_NODE_SUBCOMMAND, NULL};
    return gg_side_step_run(job, &(struct gg_side_step){.words = words,
                                                        .node_count = node_count,
                                                        .limit_seconds = NODES_WAIT_SECONDS});
}

struct gg_label gg_usage_node_name(const char *output, unsigned node)
{
    char start[32];
    gg_format(start, sizeof start, NAME_MARK " %u ", node);
    for (struct gg_span rest = gg_span(output), line; gg_span_next(&rest, '\n', &line);)
        if (gg_span_skip(&line, start))
            return gg_escaped_part(line.at, line.length);
    return (struct gg_label){""};
}

int gg_command_usage_record(const struct gg_arguments *arguments)
{
    static struct gg_usage_record record;
    (void)arguments;
    struct gg_side_step_place place = gg_side_step_place();
    if (!place.node)
        return gg_could_not("%s is for the use of gpuguard usage", GG_USAGE_NODE_SUBCOMMAND);
    struct gg_text text = gg_text_growing();
    gg_text_add(&text, NAME_MARK " %u %s\n", place.number, place.node);
    if (gg_usage_record_decode(getenv(GG_USAGE_RECORD_VARIABLE), 0, &record)) {
        record.is_current = (uint64_t)gg_now_ms() - record.written_at_ms <=
                            record.interval_ms + (uint64_t)LATE_SAMPLE_MS;
        gg_usage_record_encode(&record, place.number, &text);
    }
    /* Slurm passes on whole lines only, if each is written at once. */
    (void)setvbuf(stdout, NULL, _IOLBF, 0);
    for (struct gg_span rest = gg_span(text.data), line; gg_span_next(&rest, '\n', &line);)
        if (line.length)
            printf("%.*s\n", (int)line.length, line.at);
    gg_text_free(&text);
    return GG_EXIT_FINE;
}
