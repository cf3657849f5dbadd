/* The routes under /v1/runs and /v1/probes. */
#pragma once

#include "request.h"

enum MHD_Result controls_list_runs(struct request *request);
enum MHD_Result controls_start_run(struct request *request);
enum MHD_Result controls_stop_run(struct request *request);
enum MHD_Result controls_list_probes(struct request *request);
enum MHD_Result controls_switch_probe(struct request *request);
