#include "gpuguard/ports/sockets.h"

#include "gpuguard/base/files.h"

#include <stdlib.h>

/* Above torchrun's defaults and the default pool, and below the ephemeral ports. */
enum { FIRST = 29600, COUNT = 32768 - FIRST };

static bool table_has_listener(const char *path, uid_t user, unsigned port)
{
    enum { ADDRESS = 1, STATE = 3, OWNER = 7 };
    char ending[8];
    gg_format(ending, sizeof ending, ":%04X", port);
    char *table = gg_read_file(path, 64U << 20, NULL);
    bool found = false;
    for (struct gg_span rest = gg_span(table), line; !found && gg_span_next(&rest, '\n', &line);) {
        struct gg_span fields[OWNER + 1];
        uint64_t owner;
        for (size_t i = 0; i < GG_COUNT(fields); i++)
            gg_span_next_word(&line, &fields[i]);
        found = gg_span_find(fields[ADDRESS], ending) >= 0 && gg_span_is(fields[STATE], "0A") &&
                gg_span_number(fields[OWNER], UINT32_MAX, &owner) && owner == user;
    }
    free(table);
    return found;
}

unsigned gg_personal_port(uid_t user, struct gg_range pool)
{
    for (unsigned attempt = 0; attempt < COUNT; attempt++) {
        unsigned port = FIRST + (user % COUNT + attempt) % COUNT;
        struct gg_range range = {port, port};
        if (gg_ranges_overlap(range, pool))
            continue;
        if (gg_range_is_free(range) || table_has_listener("/proc/net/tcp", user, port) ||
            table_has_listener("/proc/net/tcp6", user, port))
            return port;
    }
    return 0;
}
