#include "binary.h"

#include "elf_file.h"

#include "gpuguard/base/environment.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* NVIDIA's own libraries have code for every GPU, which would hide what the program's lacks. */
#define NOT_THE_PROGRAMS                                                                           \
    "libc.so*,libm.so*,libdl.so*,librt.so*,libpthread.so*,libstdc++.so*,libgcc_s.so*,ld-linux*,"   \
    "libcuda*,libcublas*,libcufft*,libcurand*,libcusolver*,libcusparse*,libcudnn*,libcupti*,"      \
    "libcutensor*,libcufile*,libnccl*,libnpp*,libnv*,libmpi*,libuc[cmpst].so*"
#define SYSTEM_FOLDERS                                                                             \
    "/usr/local/lib:/usr/lib/x86_64-linux-gnu:/usr/lib/aarch64-linux-gnu:/usr/lib64:/usr/lib"

enum { MOST_LIBRARIES = 256, MOST_DEPTH = 8, READS_PER_SEARCH = 4 };

struct search {
    const char *library_path;
    struct gg_budget *budget;
    struct gg_program *program;
    struct gg_build build;
    size_t seen_count;
    uint64_t seen[MOST_LIBRARIES];
};

struct object {
    char path[PATH_MAX];
    char origin[PATH_MAX];
    struct gg_elf elf;
    const struct object *loader; /* the object that needs it, or NULL */
    unsigned depth;
};

static bool find_in(const char *folders, const char *origin, struct gg_span name,
                    struct gg_budget *budget, char *path)
{
    for (struct gg_span rest = gg_span(folders), folder; gg_span_next(&rest, ':', &folder);) {
        bool is_relative = gg_span_skip(&folder, "$ORIGIN") || gg_span_skip(&folder, "${ORIGIN}");
        if (!is_relative && !folder.length)
            continue;
        if (budget->reads < READS_PER_SEARCH)
            return false;
        budget->reads -= READS_PER_SEARCH;
        if (gg_format(path, PATH_MAX, "%s%.*s/%.*s", is_relative ? origin : "", (int)folder.length,
                      folder.at, (int)name.length, name.at) &&
            access(path, F_OK) == 0)
            return true;
    }
    return false;
}

/* The order is that of ld.so(8), without its cache. */
static bool find_library(const struct search *search, const struct object *needer,
                         struct gg_span name, char *path)
{
    if (memchr(name.at, '/', name.length))
        return gg_span_copy(name, path, PATH_MAX);
    for (const struct object *at = needer; at && !needer->elf.runpath[0]; at = at->loader)
        if (find_in(at->elf.rpath, at->origin, name, search->budget, path))
            return true;
    return find_in(search->library_path, needer->origin, name, search->budget, path) ||
           find_in(needer->elf.runpath, needer->origin, name, search->budget, path) ||
           find_in(SYSTEM_FOLDERS, "", name, search->budget, path);
}

static bool is_new(struct search *search, struct gg_span name)
{
    uint64_t hash = gg_hash(GG_HASH_START, name);
    for (size_t i = 0; i < search->seen_count; i++)
        if (search->seen[i] == hash)
            return false;
    if (search->seen_count == MOST_LIBRARIES) {
        search->build.images.is_complete = false;
        return false;
    }
    search->seen[search->seen_count++] = hash;
    return true;
}

static void read_runtime(struct search *search, const struct object *object)
{
    char path[PATH_MAX];
    for (struct gg_span rest = gg_span(object->elf.needed), name; gg_span_next(&rest, ':', &name);)
        if (gg_span_skip(&name, "libcudart.so.") || gg_span_skip(&name, "libcublas.so."))
            gg_build_needs_cuda(&search->build, gg_cuda_parse(name), true);
    /* A forward-compatibility library may be linked in by its path. */
    struct gg_span driver = gg_span("libcuda.so.1");
    search->program->has_own_driver |=
        find_in(object->elf.rpath, object->origin, driver, search->budget, path) ||
        find_in(object->elf.runpath, object->origin, driver, search->budget, path);
}

static void read_code(struct search *search, const struct object *object, int fd)
{
    struct gg_build *build = &search->build;
    struct gg_build own = {0};
    bool is_whole = gg_fatbin_read(fd, &object->elf, search->budget, &own);
    bool has_kernels = own.images.count || !is_whole;
    /* A library that only links the runtime, as MPI's do, says nothing about the program. */
    if (object->loader && !has_kernels)
        return;
    read_runtime(search, object);
    gg_build_needs_cuda(build, own.cuda, own.cuda_is_least);
    if (!has_kernels)
        return;
    if (!build->images.count)
        memcpy(build->path, object->path, sizeof build->path);
    build->backend = GG_BACKEND_CUDA;
    build->images.is_complete &= gg_images_add_all(&build->images, &own.images) && is_whole;
}

static bool read_object(struct search *search, struct object *object)
{
    int fd = gg_open_plain(object->path);
    if (fd < 0)
        return false;
    bool is_read =
        gg_elf_read(fd, search->budget, &object->elf) && realpath(object->path, object->origin);
    if (is_read) {
        gg_go_up(object->origin);
        read_code(search, object, fd);
    }
    close(fd);
    return is_read;
}

// NOLINTNEXTLINE(misc-no-recursion): MOST_DEPTH bounds it.
static void read_libraries(struct search *search, const struct object *needer)
{
    struct object *library = needer->depth < MOST_DEPTH ? malloc(sizeof *library) : NULL;
    for (struct gg_span rest = gg_span(needer->elf.needed), name;
         library && gg_span_next(&rest, ':', &name);) {
        library->loader = needer;
        library->depth = needer->depth + 1;
        gg_span_copy(name, library->path, sizeof library->path);
        if (name.length && !gg_list_matches(NOT_THE_PROGRAMS, gg_base_name(library->path)) &&
            is_new(search, name) && find_library(search, needer, name, library->path) &&
            read_object(search, library))
            read_libraries(search, library);
    }
    free(library);
}

void gg_binary_read(char *const *environment, struct gg_budget *budget, struct gg_program *program)
{
    struct search search = {
        .library_path = gg_env(environment, "LD_LIBRARY_PATH"),
        .budget = budget,
        .program = program,
        .build = {.kind = GG_BINARY, .images.is_complete = true},
    };
    struct gg_build *build = &search.build;
    struct object binary = {0};
    memcpy(binary.path, program->path, sizeof binary.path);
    memcpy(build->path, program->path, sizeof build->path);
    if (!read_object(&search, &binary)) {
        gg_format(program->problem, sizeof program->problem,
                  "is not a 64-bit ELF file with section headers");
        return;
    }
    if (!build->images.count && build->images.is_complete)
        read_libraries(&search, &binary);
    if (budget->reads < READS_PER_SEARCH)
        build->images.is_complete = false;
    if (build->cuda)
        build->backend = GG_BACKEND_CUDA;
    if (build->backend == GG_BACKEND_CUDA)
        program->builds[program->build_count++] = *build;
}
