/*
 * MemoryService keeps its pools and managers in two lists, which HotSpot's exported tables do not
 * describe and whose symbols a stripped libjvm lacks. So this searches libjvm's .bss for them:
 *
 *   _pools_list    -> GrowableArray -> MemoryPool objects, one of them named "Metaspace"
 *   _managers_list -> GrowableArray -> MemoryManager objects, one of them that pool's
 *
 * No function of the JVM's is called until the objects and their vtables have passed every check.
 */
#include "profilers/metrics/memory_service.h"

#include "arch/memory.h"
#include "hotspot/libjvm_data.h"
#include "jvm/jvm.h"
#include "jvm/vm_structs.h"
#include "jvmpulse/clock.h"
#include "jvmpulse/util.h"

#include <errno.h>
#include <string.h>

enum pool_type {
    POOL_HEAP = 1,
    POOL_NON_HEAP = 2
};

/* The start of MemoryPool, in services/memoryPool.hpp. It is the same from JDK 8 to 25. */
struct memory_pool {
    uintptr_t vtable;
    const char *name;
    int32_t type;
    size_t initial_size;
    size_t max_size;
    bool available_for_allocation;
    uintptr_t managers[5];
    int32_t manager_count;
    struct memory_usage peak;
};

/* A stretch of GCMemoryManager: _num_collections, and the counter of _accumulated_timer. */
struct collection_totals {
    int64_t count;
    int64_t nanos;
};

/* All that it points to lives as long as the JVM. */
struct memory_layout {
    size_t pool_count;
    size_t collector_count;
    struct {
        const volatile struct memory_pool *object;
        /* The virtual get_memory_usage(). The C++ ABI passes `this` and this result as C does. */
        struct memory_usage (*get_usage)(const volatile struct memory_pool *);
    } pools[MEMORY_SERVICE_MAX];
    struct {
        const char *name;
        const volatile struct collection_totals *totals;
    } collectors[MEMORY_SERVICE_MAX];
};

/* MemoryPool's last virtual functions, in the order of its vtable. */
enum pool_function {
    MAX_SIZE,
    GET_MEMORY_POOL_INSTANCE,
    GET_MEMORY_USAGE,
    USED_IN_BYTES,
    IS_COLLECTED_POOL,
    GET_LAST_COLLECTION_USAGE,
    POOL_FUNCTIONS
};

enum {
    DESTRUCTOR_SLOTS = 2, /* At the start of a pool's vtable, in releases after JDK 11. */
    JDK8_MANAGER_NAME_SLOT = 3,
    MANAGER_TAIL_WORDS = 12
};

/* MemoryManager and GCMemoryManager, in services/memoryManager.hpp. */
struct memory_manager {
    uintptr_t vtable;
    uintptr_t pools[10];
    int32_t pool_count;
    uintptr_t tail[MANAGER_TAIL_WORDS]; /* From JDK 9 on, it starts with _name. */
};

/*
 * Where in `tail` GCMemoryManager has _num_collections and _last_gc_stat. Update releases have
 * added and removed fields, so the second, which can be recognised, chooses the row.
 */
static const struct {
    int totals;
    int last_gc_stat;
} manager_tails[] = {
    {1, 5}, /* No _name. */
    {2, 6}, /* JDK 11 to 21. */
    {3, 7}, /* With _memory_mgr_obj_initialized: JDK 23 to 25. */
    {1, 8}, /* The same three with _gc_timer, as in JDK 8. */
    {2, 9}, {3, 10},
};

struct gc_stat_info {
    size_t index;
    int64_t start_time;
    int64_t end_time;
    uintptr_t usage_before;
    uintptr_t usage_after;
    int32_t pool_count;
};

struct list {
    size_t count;
    uintptr_t items[MEMORY_SERVICE_MAX];
};

struct search {
    struct libjvm_ranges libjvm;
    int length_at; /* In a GrowableArray, as is the next. */
    int data_at;
    struct list pools;
    struct list managers;
    struct memory_pool metaspace;
};

static bool copy(uintptr_t address, size_t size, void *out)
{
    return memory_copy(address, size, out) == 0;
}

static bool copy_list(const struct search *search, uintptr_t array, struct list *out)
{
    int32_t count = 0;
    uintptr_t data = 0;
    if (!libjvm_may_have_allocated(&search->libjvm, array) ||
        !copy(array + search->length_at, sizeof count, &count) || count < 2 ||
        count > MEMORY_SERVICE_MAX || !copy(array + search->data_at, sizeof data, &data))
        return false;
    out->count = (size_t)count;
    return libjvm_may_have_allocated(&search->libjvm, data) &&
           copy(data, out->count * sizeof(uintptr_t), out->items);
}

static bool list_has(const struct list *list, uintptr_t item)
{
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i] == item)
            return true;
    return false;
}

static bool copy_pool(const struct search *search, uintptr_t address, struct memory_pool *out)
{
    return copy(address, sizeof *out, out) && range_holds(search->libjvm.image, out->vtable) &&
           range_holds(search->libjvm.image, (uintptr_t)out->name) &&
           (out->type == POOL_HEAP || out->type == POOL_NON_HEAP) && out->manager_count > 0 &&
           out->manager_count <= (int)JP_COUNT(out->managers);
}

static bool take_if_pools(void *context, uintptr_t array)
{
    struct search *search = context;
    static const char wanted[] = "Metaspace";
    if (!copy_list(search, array, &search->pools))
        return false;
    bool found = false;
    for (size_t i = 0; i < search->pools.count; i++) {
        struct memory_pool pool;
        char name[sizeof wanted];
        if (!copy_pool(search, search->pools.items[i], &pool) ||
            !copy((uintptr_t)pool.name, sizeof name, name))
            return false;
        if (memcmp(name, wanted, sizeof wanted) == 0) {
            search->metaspace = pool;
            found = true;
        }
    }
    return found;
}

static bool take_if_managers(void *context, uintptr_t array)
{
    struct search *search = context;
    return copy_list(search, array, &search->managers) &&
           list_has(&search->managers, search->metaspace.managers[0]);
}

static bool copy_pool_functions(const struct search *search, uintptr_t vtable, size_t first_slot,
                                uintptr_t out[POOL_FUNCTIONS])
{
    if (!copy(vtable + first_slot * sizeof *out, POOL_FUNCTIONS * sizeof *out, out))
        return false;
    for (int i = 0; i < POOL_FUNCTIONS; i++)
        if (!range_holds(search->libjvm.code, out[i]))
            return false;
    return true;
}

/*
 * A vtable has no names, but who overrides what tells its functions apart. Against the metaspace's:
 * no pool overrides get_memory_pool_instance() or get_last_collection_usage(), exactly the heap's
 * pools override is_collected_pool(), and those have their own two functions in between.
 */
static bool overrides_as_expected(const uintptr_t *own, const uintptr_t *metaspace, bool is_heap)
{
    return own[GET_MEMORY_POOL_INSTANCE] == metaspace[GET_MEMORY_POOL_INSTANCE] &&
           own[GET_LAST_COLLECTION_USAGE] == metaspace[GET_LAST_COLLECTION_USAGE] &&
           (own[IS_COLLECTED_POOL] != metaspace[IS_COLLECTED_POOL]) == is_heap &&
           (!is_heap || (own[GET_MEMORY_USAGE] != metaspace[GET_MEMORY_USAGE] &&
                         own[USED_IN_BYTES] != metaspace[USED_IN_BYTES]));
}

static bool adopt_pools(const struct search *search, size_t first_slot, struct memory_layout *out)
{
    uintptr_t metaspace[POOL_FUNCTIONS];
    if (!copy_pool_functions(search, search->metaspace.vtable, first_slot, metaspace))
        return false;
    bool has_heap = false;
    for (size_t i = 0; i < search->pools.count; i++) {
        struct memory_pool pool;
        uintptr_t functions[POOL_FUNCTIONS];
        if (!copy_pool(search, search->pools.items[i], &pool) ||
            !list_has(&search->managers, pool.managers[0]) ||
            !copy_pool_functions(search, pool.vtable, first_slot, functions) ||
            !overrides_as_expected(functions, metaspace, pool.type == POOL_HEAP))
            return false;
        has_heap |= pool.type == POOL_HEAP;
        out->pools[i].object = (const struct memory_pool *)search->pools.items[i];
        out->pools[i].get_usage = (__typeof__(out->pools[i].get_usage))functions[GET_MEMORY_USAGE];
    }
    out->pool_count = search->pools.count;
    return has_heap;
}

static bool is_gc_stat_info(const struct search *search, uintptr_t address)
{
    struct gc_stat_info info;
    return libjvm_may_have_allocated(&search->libjvm, address) &&
           copy(address, sizeof info, &info) && info.pool_count == (int)search->pools.count &&
           libjvm_may_have_allocated(&search->libjvm, info.usage_before) &&
           libjvm_may_have_allocated(&search->libjvm, info.usage_after);
}

/* The rows are in the order of `last_gc_stat`, since _current_gc_stat follows and looks the same.
 */
static const struct collection_totals *find_totals(const struct search *search, uintptr_t address,
                                                   const struct memory_manager *manager)
{
    const uintptr_t *tail = ((const struct memory_manager *)address)->tail;
    for (size_t i = 0; i < JP_COUNT(manager_tails); i++)
        if (is_gc_stat_info(search, manager->tail[manager_tails[i].last_gc_stat]))
            return (const struct collection_totals *)&tail[manager_tails[i].totals];
    return NULL;
}

/*
 * JDK 8 has a class for each collector, whose virtual name() returns a literal. Every manager
 * inherits the vtable's first function, and has its own name().
 */
static uintptr_t call_name(const struct search *search, uintptr_t address, uintptr_t vtable)
{
    uintptr_t metaspace_vtable = 0;
    uintptr_t metaspace[JDK8_MANAGER_NAME_SLOT + 1];
    uintptr_t own[JDK8_MANAGER_NAME_SLOT + 1];
    if (!copy(search->metaspace.managers[0], sizeof metaspace_vtable, &metaspace_vtable) ||
        !copy(metaspace_vtable, sizeof metaspace, metaspace) || !copy(vtable, sizeof own, own))
        return 0;
    const uintptr_t function = own[JDK8_MANAGER_NAME_SLOT];
    if (own[0] != metaspace[0] || function == metaspace[JDK8_MANAGER_NAME_SLOT] ||
        !range_holds(search->libjvm.code, function))
        return 0;
    return ((uintptr_t(*)(uintptr_t))function)(address);
}

static const char *find_name(const struct search *search, uintptr_t address,
                             const struct memory_manager *manager)
{
    const uintptr_t name =
        jvm_version() == 8 ? call_name(search, address, manager->vtable) : manager->tail[0];
    return range_holds(search->libjvm.image, name) ? (const char *)name : NULL;
}

/* The collectors are the managers of the heap's pools. */
static bool adopt_collectors(const struct search *search, struct memory_layout *out)
{
    out->collector_count = 0;
    for (size_t i = 0; i < search->managers.count; i++) {
        const uintptr_t address = search->managers.items[i];
        struct memory_manager manager;
        struct memory_pool pool;
        if (!copy(address, offsetof(struct memory_manager, tail), &manager) ||
            !list_has(&search->pools, manager.pools[0]) ||
            !copy_pool(search, manager.pools[0], &pool))
            return false;
        if (pool.type != POOL_HEAP)
            continue;
        const struct collection_totals *totals =
            copy(address, sizeof manager, &manager) ? find_totals(search, address, &manager) : NULL;
        const char *name = totals ? find_name(search, address, &manager) : NULL;
        if (!name)
            return false;
        out->collectors[out->collector_count].name = name;
        out->collectors[out->collector_count++].totals = totals;
    }
    return true;
}

static bool search_libjvm(struct search *search, struct memory_layout *out)
{
    const uintptr_t pools_list = libjvm_scan(&search->libjvm, 0, take_if_pools, search);
    return pools_list && libjvm_scan(&search->libjvm, pools_list, take_if_managers, search) &&
           (adopt_pools(search, 0, out) || adopt_pools(search, DESTRUCTOR_SLOTS, out)) &&
           adopt_collectors(search, out);
}

/*
 * Takes a few milliseconds. Returns 0, -ENOTSUP if anything is not as expected, or another negative
 * errno if it could not search.
 */
static int find_layout(struct memory_layout *out)
{
    struct search search = {
        .length_at = JP_MAX(vm_offset("GrowableArrayBase", "_len"),
                            vm_offset("GenericGrowableArray", "_len")),
        .data_at = vm_offset("GrowableArray<int>", "_data"),
    };
    if (search.length_at < 0 || search.data_at < 0 || !libjvm_locate(&search.libjvm))
        return -ENOTSUP;
    return search_libjvm(&search, out) ? 0 : -ENOTSUP;
}

enum {
    MAX_ATTEMPTS = 8
};

static struct memory_layout layout;
static int layout_error = -EAGAIN;

static struct {
    struct memory_usage jvms; /* As last read. */
    struct memory_usage reported;
} peaks[MEMORY_SERVICE_MAX];

static int64_t count_collections(void)
{
    int64_t sum = 0;
    for (size_t i = 0; i < layout.collector_count; i++)
        sum += layout.collectors[i].totals->count;
    return sum;
}

static void read_once(struct memory_reading *out)
{
    out->pool_count = layout.pool_count;
    for (size_t i = 0; i < layout.pool_count; i++) {
        const volatile struct memory_pool *pool = layout.pools[i].object;
        out->pools[i] = (struct pool_reading){
            .name = pool->name,
            .is_heap = pool->type == POOL_HEAP,
            .usage = layout.pools[i].get_usage(pool),
            .peak = pool->peak,
        };
    }
    out->collector_count = layout.collector_count;
    for (size_t i = 0; i < layout.collector_count; i++)
        out->collectors[i] = (struct collector_reading){
            .name = layout.collectors[i].name,
            .count = layout.collectors[i].totals->count,
            .millis = layout.collectors[i].totals->nanos / JP_NANOS_PER_MILLI,
        };
}

/*
 * A pause does not stop native code, and in mid-pause an object may count in two pools or in none.
 * So a reading stands only if no collection was counted between two moments outside any pause.
 */
static bool read_between_pauses(struct memory_reading *out)
{
    jvm_await_end_of_pause();
    for (int attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
        const int64_t collections = count_collections();
        read_once(out);
        jvm_await_end_of_pause();
        if (count_collections() == collections)
            return true;
    }
    return false;
}

static struct memory_usage larger(struct memory_usage a, struct memory_usage b)
{
    return (struct memory_usage){a.initial, JP_MAX(a.used, b.used),
                                 JP_MAX(a.committed, b.committed), JP_MAX(a.max, b.max)};
}

/*
 * The JVM raises a peak only now and then, and whenever getPeakUsage() asks for it. The agent
 * writes nothing to the JVM, so it keeps what it has seen itself, until resetPeakUsage() makes the
 * JVM's peak fall.
 */
static void raise_peaks(struct memory_reading *reading)
{
    for (size_t i = 0; i < reading->pool_count; i++) {
        struct pool_reading *pool = &reading->pools[i];
        if (pool->peak.used < peaks[i].jvms.used || pool->peak.committed < peaks[i].jvms.committed)
            peaks[i].reported = (struct memory_usage){0};
        peaks[i].jvms = pool->peak;
        pool->peak = larger(larger(pool->peak, pool->usage), peaks[i].reported);
        peaks[i].reported = pool->peak;
    }
}

int memory_service_read(struct memory_reading *out)
{
    if (layout_error && layout_error != -ENOTSUP)
        layout_error = find_layout(&layout);
    if (layout_error)
        return layout_error;
    if (!read_between_pauses(out))
        return -EBUSY;
    raise_peaks(out);
    return 0;
}
