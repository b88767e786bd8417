/*
 * The calls with which tests/hardware/measure_load.c runs a kernel. They let that test itself be
 * tested. A launch is a burst on GPU 0, as standin_usage.c describes it, and takes no time.
 */
#include "standin.h"

#include <stdio.h>

int cuDevicePrimaryCtxRetain(void **context, int device);
int cuCtxSetCurrent(void *context);
int cuModuleLoadData(void **module, const void *text);
int cuModuleGetFunction(void **function, void *module, const char *name);
int cuLaunchKernel(void);
int cuStreamSynchronize(void *stream);

int cuDevicePrimaryCtxRetain(void **context, int device)
{
    *context = NULL;
    return device != 0;
}

int cuCtxSetCurrent(void *context)
{
    return context != NULL;
}

int cuModuleLoadData(void **module, const void *text)
{
    *module = NULL;
    return !text;
}

int cuModuleGetFunction(void **function, void *module, const char *name)
{
    *function = module;
    return !name;
}

int cuLaunchKernel(void)
{
    char path[4096];
    (void)snprintf(path, sizeof path, "%s/.0.burst", standin_knob("STANDIN_WORK"));
    FILE *burst = standin_knob("STANDIN_WORK")[0] ? fopen(path, "w") : NULL;
    return !burst || fclose(burst) != 0;
}

int cuStreamSynchronize(void *stream)
{
    return stream != NULL;
}
