/* The handlers of the routes under /v1/, apart from sign-in. server.c has the table of routes. */
#pragma once

#include "request.h"

/* POST /v1/records. */
enum MHD_Result ingest_answer(struct request *request);

/* GET /v1/NAME, for each query of the catalog. */
enum MHD_Result queries_answer(struct request *request);

/* GET /v1/declarations. */
enum MHD_Result declarations_answer(struct request *request);

/* GET /v1/resolutions. */
enum MHD_Result resolutions_answer(struct request *request);

/* Under /v1/runs and /v1/probes. */
enum MHD_Result controls_list_runs(struct request *request);
enum MHD_Result controls_start_run(struct request *request);
enum MHD_Result controls_stop_run(struct request *request);
enum MHD_Result controls_list_probes(struct request *request);
enum MHD_Result controls_switch_probe(struct request *request);
