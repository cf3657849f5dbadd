#include "profilers/thinning.h"

#include "jvmpulse/util.h"

#include <stdbool.h>

/* One-off work, such as reading symbols, may take as much as this many seconds allow. */
#define GRACE_SECONDS 10.0
/* The rest comes in bursts, at the ends of windows. */
#define AVERAGE_SECONDS 20.0
#define CALM_SECONDS 3.0
/* A kind that takes less of the budget than this is not why it is exceeded. */
#define LEAST_SHARE 0.25
/* Sampling thickens only if it would then stay this far within the budget. */
#define SAFE_SHARE 0.75

static double expected(const struct thinning *thinning, const struct spending *spending)
{
    double total = thinning->usual_rest;
    for (int i = 0; i < THINNED_KINDS; i++)
        total += spending->kinds[i];
    return total;
}

static bool thin_dearest(struct thinning *thinning, struct spending *spending)
{
    int dearest = -1;
    double most = spending->allowed * LEAST_SHARE;
    for (int i = 0; i < THINNED_KINDS; i++) {
        if (spending->kinds[i] > most && 1U << thinning->halvings[i] < THINNING_MOST) {
            dearest = i;
            most = spending->kinds[i];
        }
    }
    if (dearest < 0)
        return false;
    thinning->halvings[dearest]++;
    spending->kinds[dearest] /= 2;
    return true;
}

/* The cheapest thinned kind that could be sampled twice as often, or -1. */
static int find_affordable(const struct thinning *thinning, const struct spending *spending)
{
    const double room = spending->allowed * SAFE_SHARE - expected(thinning, spending);
    double least = JP_MAX(room, spending->allowed * LEAST_SHARE * SAFE_SHARE / 2);
    int cheapest = -1;
    for (int i = 0; i < THINNED_KINDS; i++) {
        if (thinning->halvings[i] > 0 && spending->kinds[i] < least) {
            cheapest = i;
            least = spending->kinds[i];
        }
    }
    return cheapest;
}

void thinning_step(struct thinning *thinning, struct spending spending)
{
    const double sampling = expected(thinning, &spending) - thinning->usual_rest;
    const double excess = (sampling + spending.rest - spending.allowed) * spending.seconds;
    const double grace = spending.allowed * GRACE_SECONDS;
    thinning->debt = JP_MIN(JP_MAX(thinning->debt + excess, 0), grace);
    thinning->usual_rest +=
        (spending.rest - thinning->usual_rest) * JP_MIN(spending.seconds / AVERAGE_SECONDS, 1);

    const int affordable = find_affordable(thinning, &spending);
    thinning->calm_seconds = affordable < 0 ? 0 : thinning->calm_seconds + spending.seconds;
    if (affordable >= 0 && thinning->calm_seconds >= CALM_SECONDS)
        thinning->halvings[affordable]--;
    while (thinning->debt >= grace && expected(thinning, &spending) > spending.allowed &&
           thin_dearest(thinning, &spending))
        continue;
}
