#include "batch.h"
#include "control/controls.h"
#include "jvmpulse/desired_state.h"
#include "kafka/tee.h"
#include "reply.h"
#include "routes.h"

#include <errno.h>
#include <string.h>

/* Of the JSON reply to a POST. */
#define REPLY_VERSION 1

/* Batches that only wait for the store hold no slot, so that many can share one write. */
static void leave_slot(void *context)
{
    sem_t **slot = context;
    if (*slot)
        sem_post(*slot);
    *slot = NULL;
}

static void count_outcome(struct request *request, const struct store_outcome *outcome)
{
    struct metrics *metrics = &request->service->metrics;
    metrics->received_bytes += request->received_bytes;
    metrics->stored_records += outcome->stored;
    metrics->duplicate_records += outcome->duplicates;
    metrics->expired_records += outcome->expired;
}

/* The process that asks for its desired state, in a version that we can write; or NULL. */
static const char *asking_process(struct request *request)
{
    static const char version[] = JP_ORDERS_VERSION " ";
    const char *wish = request_header(request, JP_ORDERS_HEADER);
    return wish && strncmp(wish, version, strlen(version)) == 0 ? wish + strlen(version) : NULL;
}

/* Sets `*service` to a copy of the asking process's service, if the batch has that. */
static int store_body(struct request *request, sem_t **slot, struct store_outcome *outcome,
                      char **service, struct jp_error *error)
{
    struct batch batch;
    int result = batch_open(&batch, request->body.data, request->body.size, error);
    const char *process = asking_process(request);
    const char *named = result == 0 && process ? batch_service_of(&batch, process) : NULL;
    *service = named ? strdup(named) : NULL;
    struct kafka_tee tee;
    kafka_tee_open(&tee, request->service->kafka, &batch.records);
    tee.records.copied = leave_slot;
    tee.records.context = slot;
    if (result == 0)
        result = store_append(request->service->store, &tee.records, outcome, error);
    if (result == 0) {
        count_outcome(request, outcome);
        /* Duplicates too: an earlier attempt may have stored them and then failed here. */
        result = kafka_tee_send(&tee, error);
    }
    kafka_tee_close(&tee);
    batch_close(&batch);
    return result;
}

/* A sender that gets no desired state keeps its present one. */
static enum MHD_Result acknowledge(struct request *request, const struct store_outcome *outcome,
                                   const char *service)
{
    const char *process = asking_process(request);
    JP_AUTO_BUFFER struct jp_buffer desired = {0};
    struct jp_error ignored;
    if (process && controls_write_desired_state(request->service->store, process, service, &desired,
                                                &ignored) == 0)
        return reply_bytes(request, MHD_HTTP_OK, "text/plain; charset=utf-8", desired.data,
                           desired.size);
    return reply_json(request, MHD_HTTP_OK,
                      json_pack("{si sI sI sI}", "version", REPLY_VERSION, "stored",
                                (json_int_t)outcome->stored, "duplicates",
                                (json_int_t)outcome->duplicates, "expired",
                                (json_int_t)outcome->expired));
}

enum MHD_Result ingest_answer(struct request *request)
{
    /* The body's first bytes tell gzip from plain, so a .gz file posts without the header. */
    const char *encoding = request_header(request, "Content-Encoding");
    if (encoding && strcasecmp(encoding, "gzip") != 0 && strcasecmp(encoding, "x-gzip") != 0 &&
        strcasecmp(encoding, "identity") != 0)
        return reply_error(request, MHD_HTTP_UNSUPPORTED_MEDIA_TYPE,
                           "the Content-Encoding '%.64s' is not supported; send gzip or plain text",
                           encoding);
    if (encoding && strcasecmp(encoding, "identity") != 0 &&
        !batch_is_gzip(request->body.data, request->body.size))
        return reply_error(request, MHD_HTTP_BAD_REQUEST,
                           "the Content-Encoding is gzip, but the body is not");

    if (!request_take_slot(&request->service->ingest_slots, NULL))
        return reply_error(request, MHD_HTTP_SERVICE_UNAVAILABLE,
                           "the store is busy with other batches; try again");
    struct store_outcome outcome;
    struct jp_error error;
    sem_t *slot = &request->service->ingest_slots;
    JP_AUTO_FREE char *service = NULL;
    const int result = store_body(request, &slot, &outcome, &service, &error);
    leave_slot(&slot);
    request_drop_body(request);

    if (result == -EINVAL)
        return reply_error(request, MHD_HTTP_BAD_REQUEST, "%s", error.text);
    if (result == -E2BIG)
        return reply_error(request, MHD_HTTP_CONTENT_TOO_LARGE, "%s", error.text);
    if (result != 0)
        return reply_error(request, MHD_HTTP_SERVICE_UNAVAILABLE, "cannot store the batch: %s",
                           error.text);
    return acknowledge(request, &outcome, service);
}
