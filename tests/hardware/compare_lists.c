/* Gives the driver each kind of device list, and compares what it selects with our own reading. */
#include "gpuguard/devices/driver.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { TIMEOUT_SECONDS = 120, NO_GPU = 77 };

/* F is the first GPU's UUID, L the last one's, and f a prefix of the first. */
static const char *const patterns[] = {
    "",    "0",      "2,1",  "1,0",     "0,2,-1,1", "-1",         "1,7,0", "0,63,1",
    "0,0", "0,1,0",  "0, 1", " 0",      "0 1",      "0-3",        "0;1",   "+3,-0",
    "-0",  "0,",     "0,,1", "all",     "[0,1]",    "NoDevFiles", "\"0\"", "%F",
    "%f",  "%L,%F",  "%f,2", "%f,%F",   "GPU-",     "GPU-zzzzzz", "0,%L",  "%F,GPU-zzzzzz,%L",
    "+0",  "MIG-zz", "00",   "%F,MIG-z"};

static struct gg_driver_report report;
static struct gg_inventory inventory;

static void expand(const char *pattern, struct gg_text *list)
{
    for (; *pattern; pattern++) {
        if (*pattern != '%')
            gg_text_add(list, "%c", *pattern);
        else if (*++pattern == 'f')
            gg_text_add(list, "%.12s", inventory.uuids[0]);
        else
            gg_text_add(list, "%s", inventory.uuids[*pattern == 'F' ? 0 : inventory.count - 1]);
    }
}

static void ask_driver(const char *list, struct gg_text *ids)
{
    setenv("CUDA_VISIBLE_DEVICES", list, 1);
    gg_probe_driver(TIMEOUT_SECONDS, &report);
    for (size_t i = 0; i < report.gpu_count; i++)
        for (int id = 0; id < inventory.count; id++)
            if (strcmp(report.gpus[i].uuid, inventory.uuids[id]) == 0)
                gg_text_add(ids, " %d", id);
}

static bool agrees(const char *pattern)
{
    char buffers[3][256];
    struct gg_text list = GG_TEXT(buffers[0]);
    struct gg_text drivers = GG_TEXT(buffers[1]);
    struct gg_text ours = GG_TEXT(buffers[2]);
    struct gg_selection selection;
    expand(pattern, &list);
    ask_driver(list.data, &drivers);
    gg_read_cuda_list(list.data, &inventory, &selection);
    /* A MIG name is never placed, and this one names nothing. */
    for (size_t i = 0; i < selection.count && selection.ids[i] >= 0; i++)
        gg_text_add(&ours, " %d", selection.ids[i]);
    bool same = strcmp(drivers.data, ours.data) == 0;
    printf("%s '%s': driver [%s ], gpuguard [%s ]\n", same ? "same   " : "DIFFERS", list.data,
           drivers.data, ours.data);
    return same;
}

int main(void)
{
    unsetenv("CUDA_VISIBLE_DEVICES");
    gg_probe_driver(TIMEOUT_SECONDS, &report);
    if (!report.gpu_count)
        return NO_GPU;
    inventory.has_uuids = true;
    inventory.count = (int)report.gpu_count;
    for (size_t i = 0; i < report.gpu_count; i++)
        gg_format(inventory.uuids[i], sizeof inventory.uuids[i], "%s", report.gpus[i].uuid);
    bool all = true;
    for (size_t i = 0; i < GG_COUNT(patterns); i++)
        all &= agrees(patterns[i]);
    return all ? EXIT_SUCCESS : EXIT_FAILURE;
}
