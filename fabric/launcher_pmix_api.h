/* The little of PMIx's interface that pgstress uses, which is the same in versions 3 to 6. It is
 * declared here so that a build needs no PMIx; tests/launcher holds it against the real header. */
#ifndef PGSTRESS_FABRIC_LAUNCHER_PMIX_API_H
#define PGSTRESS_FABRIC_LAUNCHER_PMIX_API_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define PX_LIBRARY "libpmix.so.2"
#define PX_JOB_SIZE "pmix.job.size"
#define PX_COLLECT_DATA "pmix.collect"
#define PX_RANK_WILDCARD (UINT32_MAX - 1)

enum {
    PX_SUCCESS = 0,
    PX_BOOL = 1,
    PX_UINT32 = 14,
    PX_BYTE_OBJECT = 27,
    PX_GLOBAL = 3,
};

struct px_proc {
    char nspace[256];
    uint32_t rank;
};

struct px_value {
    uint16_t type;
    union {
        bool flag;
        uint32_t uint32;
        struct {
            void *bytes;
            size_t size;
        } bo;
        void *largest[3];
    } data;
};

struct px_info {
    char key[512];
    uint32_t flags;
    struct px_value value;
};

struct px_calls {
    int (*init)(struct px_proc *self, struct px_info *info, size_t infos);
    int (*put)(uint8_t scope, const char *key, struct px_value *value);
    int (*commit)(void);
    int (*fence)(const struct px_proc *procs, size_t count, const struct px_info *info,
                 size_t infos);
    /* The value, and any bytes that it points to, come from malloc. */
    int (*get)(const struct px_proc *proc, const char *key, const struct px_info *info,
               size_t infos, struct px_value **value);
    int (*finalize)(const struct px_info *info, size_t infos);
    const char *(*error_string)(int code);
};

#endif
