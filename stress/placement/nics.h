/* Gives each worker a NIC near its device, and each NIC a worker. */
#ifndef PGSTRESS_PLACEMENT_NICS_H
#define PGSTRESS_PLACEMENT_NICS_H

#include <hwloc.h>

#include "stress/placement/plan.h"

struct nic_spread {
    hwloc_topology_t topology;
    const struct nic *nics;
    uint32_t count;
    uint32_t first; /* wins among equals */
    hwloc_obj_t places[MAX_NICS];
    uint32_t workers[MAX_NICS];
};

/* `nics` may be NULL. Tasks with different `turn`s break ties differently. */
void nics_locate(struct nic_spread *spread, hwloc_topology_t topology, const struct nic_list *nics,
                 uint32_t turn);

/* Always one of the nearest, since a far NIC may not reach a GPU's memory. */
void nics_give_to_gpus(struct nic_spread *spread, struct placement *workers, uint32_t count);

/* A NIC without a worker goes before a nearer one. */
void nics_give_to_hosts(struct nic_spread *spread, struct placement *workers, uint32_t count,
                        hwloc_nodeset_t scratch);

uint32_t nics_idle(const struct nic_spread *spread);
void nics_name_idle(const struct nic_spread *spread, char *text, size_t capacity);

#endif
