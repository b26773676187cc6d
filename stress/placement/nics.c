#include "stress/placement/nics.h"

#include <string.h>

#include "stress/base/text.h"
#include "stress/placement/topology.h"

#define NO_NIC UINT32_MAX

/* A NIC that hwloc does not know, such as a bond, is as near to one worker as to another. */
static hwloc_obj_t locate(hwloc_topology_t topology, const struct nic *nic)
{
    for (hwloc_obj_t device = NULL; (device = hwloc_get_next_osdev(topology, device));) {
        if (device->name && strcmp(device->name, nic->name) == 0)
            return device;
    }

    hwloc_obj_t card = hwloc_get_pcidev_by_busidstring(topology, nic->pci);
    return card ? card : hwloc_get_root_obj(topology);
}

void nics_locate(struct nic_spread *spread, hwloc_topology_t topology, const struct nic_list *nics,
                 uint32_t turn)
{
    *spread = (struct nic_spread){topology, nics ? nics->list : NULL, nics ? nics->count : 0,
                                  .first = turn};
    for (uint32_t i = 0; i < spread->count; i++)
        spread->places[i] = locate(topology, &spread->nics[i]);
}

/* How many steps lead from `from` up to the first object that also holds `to`. */
static uint32_t steps_to_meet(hwloc_obj_t from, hwloc_obj_t to)
{
    uint32_t steps = 0;

    for (; from && !topology_holds(from, to); from = from->parent)
        steps++;
    return steps;
}

/* The nearest NIC, and of those the least used, becomes the worker's. NO_NIC as a distance rules
 * one out. */
static void give_best(struct nic_spread *spread, const uint32_t *distances,
                      struct placement *worker)
{
    uint32_t best = NO_NIC;

    for (uint32_t step = 0; step < spread->count; step++) {
        const uint32_t i = (spread->first + step) % spread->count;

        if (distances[i] != NO_NIC &&
            (best == NO_NIC || distances[i] < distances[best] ||
             (distances[i] == distances[best] && spread->workers[i] < spread->workers[best])))
            best = i;
    }
    if (best != NO_NIC) {
        worker->nic = spread->nics[best];
        spread->workers[best]++;
    }
}

void nics_give_to_gpus(struct nic_spread *spread, struct placement *workers, uint32_t count)
{
    for (struct placement *worker = workers; worker < workers + count; worker++) {
        hwloc_obj_t card = hwloc_get_pcidev_by_busidstring(spread->topology, worker->gpu.pci);
        uint32_t distances[MAX_NICS];

        for (uint32_t i = 0; i < spread->count; i++)
            distances[i] = steps_to_meet(card, spread->places[i]);
        give_best(spread, distances, worker);
    }
}

void nics_give_to_hosts(struct nic_spread *spread, struct placement *workers, uint32_t count,
                        hwloc_nodeset_t scratch)
{
    enum {
        NEAR_AND_IDLE,
        IDLE,
        ANY
    };

    for (int pass = NEAR_AND_IDLE; pass <= ANY; pass++) {
        for (struct placement *worker = workers; worker < workers + count; worker++) {
            uint32_t distances[MAX_NICS];

            if (worker->nic.name[0])
                continue;
            hwloc_bitmap_list_sscanf(scratch, worker->nodes);
            for (uint32_t i = 0; i < spread->count; i++) {
                const bool far = !hwloc_bitmap_intersects(
                    scratch,
                    hwloc_get_non_io_ancestor_obj(spread->topology, spread->places[i])->nodeset);
                const bool eligible =
                    pass == ANY || (spread->workers[i] == 0 && (pass == IDLE || !far));

                distances[i] = eligible ? far : NO_NIC;
            }
            give_best(spread, distances, worker);
        }
    }
}

uint32_t nics_idle(const struct nic_spread *spread)
{
    uint32_t idle = 0;

    for (uint32_t i = 0; i < spread->count; i++)
        idle += spread->workers[i] == 0;
    return idle;
}

void nics_name_idle(const struct nic_spread *spread, char *text, size_t capacity)
{
    for (uint32_t i = 0; i < spread->count; i++) {
        if (spread->workers[i] == 0)
            text_join(text, capacity, ", ", spread->nics[i].name);
    }
}
