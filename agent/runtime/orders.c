#include "runtime/orders.h"

#include "jvm/identity.h"
#include "runtime/overlay.h"
#include "support/cost.h"
#include "support/status.h"
#include "support/wait.h"

#include <string.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t arrived;
static bool started;
/* Orders state all that is wanted, so only the latest matter. */
static struct jp_desired_state latest;
static bool fresh;

static bool await_orders(int64_t deadline, struct jp_desired_state *out)
{
    pthread_mutex_lock(&lock);
    while (!fresh && wait_until(&arrived, &lock, deadline))
        continue;
    const bool received = fresh;
    *out = latest;
    fresh = false;
    pthread_mutex_unlock(&lock);
    return received;
}

/* Not the sender's thread, which a silent collector could hold past the end of a run. */
static void serve(void *unused)
{
    struct jp_desired_state orders;
    for (int64_t deadline = INT64_MAX;;)
        deadline = overlay_step(await_orders(deadline, &orders) ? &orders : NULL);
}

static bool start_thread(void)
{
    wait_init(&arrived);
    pthread_t thread;
    const int error = cost_start_thread("jvmpulse-orders", serve, NULL, &thread);
    if (error)
        status_warn("cannot start a thread for the collector's orders (%s)", strerror(-error));
    else
        pthread_detach(thread);
    return !error;
}

void orders_receive(const char *body, size_t size)
{
    struct jp_desired_state orders;
    if (!jp_desired_state_parse(body, size, identity_uuid(), &orders))
        return;
    pthread_mutex_lock(&lock);
    if (!started && (orders.run.id[0] || orders.probes.count > 0))
        started = start_thread();
    if (started) {
        latest = orders;
        fresh = true;
        pthread_cond_signal(&arrived);
    }
    pthread_mutex_unlock(&lock);
}
