#include "jvmpulse/clock.h"
#include "profilers/metrics/cgroup.h"

#include <ftw.h>
#include <limits.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include <cmocka.h>

#define V2_MOUNT "30 20 0:26 / /cg rw shared:4 - cgroup2 cgroup2 rw\n"

static char root[PATH_MAX / 2];
static struct cgroup cgroup = {.root = root};

static int make_root(void **state)
{
    snprintf(root, sizeof root, "/tmp/jvmpulse-cgroup-XXXXXX");
    return mkdtemp(root) ? 0 : -1;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    return remove(path);
}

static int remove_root(void **state)
{
    cgroup_free(&cgroup);
    return nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static void put(const char *name, const char *text)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", root, name);
    for (char *slash = path + strlen(root); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, 0700);
        *slash = '/';
    }
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    fputs(text, file);
    assert_int_equal(fclose(file), 0);
}

/* `expected` has its keys sorted, and no quotes. */
static void check_at_second(int64_t second, const char *expected)
{
    json_t *sample = cgroup_sample(&cgroup, second * JP_NANOS_PER_SECOND);
    assert_non_null(sample);
    char *text = json_dumps(sample, JSON_SORT_KEYS | JSON_COMPACT);
    char *out = text;
    for (const char *in = text; *in; in++) {
        if (*in != '"')
            *out++ = *in;
    }
    *out = '\0';
    assert_string_equal(text, expected);
    free(text);
    json_decref(sample);
}

static void half_a_core_in_version_2(void **state)
{
    put("proc/self/cgroup", "0::/\n");
    put("proc/self/mountinfo", "broken\n" V2_MOUNT);
    put("cg/cpu.max", "50000 100000\n");
    put("cg/cpu.stat", "usage_usec 1000000\n");
    put("cg/memory.max", "max\n");
    check_at_second(1, "{cgroupVersion:2,cpuLimitCores:0.5}");
    put("cg/cpu.stat", "usage_usec 2000000\nnr_periods 40\nnr_throttled 3\nthrottled_usec 7\n");
    put("cg/memory.max", "4096\n");
    put("cg/memory.current", "1024\n");
    check_at_second(5, "{cgroupVersion:2,cpuLimitCores:0.5,cpuPeriods:40,cpuQuotaShare:0.5,"
                       "cpuThrottledNanos:7000,cpuThrottledPeriods:3,cpuUsedCores:0.25,"
                       "memoryLimitBytes:4096,memoryUsedBytes:1024}");
}

static void half_a_core_in_version_1(void **state)
{
    put("proc/self/cgroup", "4:cpuset:/x\n3:cpu,cpuacct:/a b\n2:memory:/a b\n0::/\n");
    put("proc/self/mountinfo", V2_MOUNT "1 0 0:1 / /set rw - cgroup cgroup rw,cpuset\n"
                                        "2 0 0:2 /a\\040b /cpu rw - cgroup cgroup rw,cpu,cpuacct\n"
                                        "3 0 0:3 /a\\040b /mem rw - cgroup cgroup rw,memory\n");
    put("cpu/cpu.cfs_quota_us", "-1\n");
    put("cpu/cpu.cfs_period_us", "100000\n");
    put("cpu/cpuacct.usage", "0\n");
    put("mem/memory.limit_in_bytes", "9223372036854771712\n");
    put("mem/memory.usage_in_bytes", "5\n");
    check_at_second(1, "{cgroupVersion:1,memoryUsedBytes:5}");
    put("cpu/cpu.cfs_quota_us", "50000\n");
    put("cpu/cpu.stat", "nr_periods 20\nnr_throttled 19\nthrottled_time 900\n");
    put("cpu/cpuacct.usage", "1000000000\n");
    check_at_second(3, "{cgroupVersion:1,cpuLimitCores:0.5,cpuPeriods:20,cpuQuotaShare:1.0,"
                       "cpuThrottledNanos:900,cpuThrottledPeriods:19,cpuUsedCores:0.5,"
                       "memoryUsedBytes:5}");
}

static void a_tighter_parent_counts_until_the_process_moves(void **state)
{
    put("proc/self/cgroup", "0::/pod/app\n");
    put("proc/self/mountinfo", V2_MOUNT);
    put("cg/pod/app/cpu.max", "400000 100000\n");
    put("cg/pod/cpu.max", "200000 100000\n");
    put("cg/pod/cpu.stat", "usage_usec 0\n");
    check_at_second(1, "{cgroupVersion:2,cpuLimitCores:2.0}");
    put("cg/pod/cpu.stat", "usage_usec 1000000\n");
    check_at_second(2, "{cgroupVersion:2,cpuLimitCores:2.0,cpuQuotaShare:0.5,cpuUsedCores:1.0}");
    put("proc/self/cgroup", "0::/other\n");
    put("cg/other/cpu.max", "100000 100000\n");
    put("cg/other/cpu.stat", "usage_usec 9000000\n");
    check_at_second(3, "{cgroupVersion:2,cpuLimitCores:1.0}");
}

static void usage_of_another_group_is_left_out(void **state)
{
    put("proc/self/cgroup", "2:cpuacct:/\n1:cpu:/app\n");
    put("proc/self/mountinfo", "1 0 0:1 / /cpu rw - cgroup cgroup rw,cpu\n"
                               "2 0 0:2 / /acct rw - cgroup cgroup rw,cpuacct\n");
    put("cpu/app/cpu.cfs_quota_us", "100\n");
    put("cpu/app/cpu.cfs_period_us", "100\n");
    put("acct/cpuacct.usage", "1\n");
    check_at_second(1, "{cgroupVersion:1,cpuLimitCores:1.0}");
    check_at_second(2, "{cgroupVersion:1,cpuLimitCores:1.0}");
}

static void check_memory(int64_t unreclaimable, int64_t swap_room)
{
    struct cgroup_memory group = {0};
    cgroup_find_memory(&cgroup, &group);
    assert_int_equal(cgroup_unreclaimable(&group), unreclaimable);
    assert_int_equal(group.swap_room, swap_room);
    free(group.path);
}

static void caches_can_be_reclaimed_in_version_2(void **state)
{
    put("proc/self/cgroup", "0::/\n");
    put("proc/self/mountinfo", V2_MOUNT);
    put("cg/memory.max", "10000\n");
    put("cg/memory.current", "9900\n");
    put("cg/memory.stat", "file 7000\nshmem 1000\ninactive_file 4000\nactive_file 2000\n"
                          "slab_reclaimable 300\n");
    put("cg/memory.events", "low 0\nhigh 0\nmax 35\noom 2\noom_kill 1\noom_group_kill 0\n");
    check_at_second(1, "{cgroupVersion:2,memoryLimitBytes:10000,memoryLimitHits:35,"
                       "memoryUnreclaimableBytes:3600,memoryUsedBytes:9900,oomKills:1}");
    check_memory(3600, 0);
    put("proc/meminfo", "SwapTotal: 9 kB\nSwapFree: 8 kB\n");
    put("cg/memory.swap.max", "max\n");
    check_memory(3600, 8192);
    put("cg/memory.swap.max", "500\n");
    put("cg/memory.swap.current", "100\n");
    check_memory(3600, 400);
}

static void caches_can_be_reclaimed_in_version_1(void **state)
{
    put("proc/self/cgroup", "2:memory:/\n");
    put("proc/self/mountinfo", "3 0 0:3 / /mem rw - cgroup cgroup rw,memory\n");
    put("mem/memory.limit_in_bytes", "10000\n");
    put("mem/memory.usage_in_bytes", "9900\n");
    put("mem/memory.kmem.usage_in_bytes", "1200\n");
    put("mem/memory.stat",
        "active_file 1\ntotal_swap 50\ntotal_inactive_file 4000\ntotal_active_file 2000\n");
    put("mem/memory.failcnt", "35\n");
    put("mem/memory.oom_control", "oom_kill_disable 0\nunder_oom 0\noom_kill 3\n");
    check_at_second(1, "{cgroupVersion:1,memoryLimitBytes:10000,memoryLimitHits:35,"
                       "memoryUnreclaimableBytes:2900,memoryUsedBytes:9900,oomKills:3}");
    put("proc/meminfo", "SwapFree: 8 kB\n");
    put("mem/memory.memsw.limit_in_bytes", "10300\n");
    check_memory(2900, 250);
    put("mem/memory.swappiness", "0\n");
    check_memory(2900, 0);
}

static void nothing_is_known_outside_the_mount(void **state)
{
    assert_null(cgroup_sample(&cgroup, 1));
    put("proc/self/cgroup", "0::/../app\n");
    put("proc/self/mountinfo", V2_MOUNT);
    put("cg/cpu.max", "50000 100000\n");
    assert_null(cgroup_sample(&cgroup, 2));
}

#define IN_NEW_ROOT(test) cmocka_unit_test_setup_teardown(test, make_root, remove_root)

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_NEW_ROOT(half_a_core_in_version_2),
        IN_NEW_ROOT(half_a_core_in_version_1),
        IN_NEW_ROOT(a_tighter_parent_counts_until_the_process_moves),
        IN_NEW_ROOT(usage_of_another_group_is_left_out),
        IN_NEW_ROOT(caches_can_be_reclaimed_in_version_2),
        IN_NEW_ROOT(caches_can_be_reclaimed_in_version_1),
        IN_NEW_ROOT(nothing_is_known_outside_the_mount),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
