/* POST /v1/records. */
#pragma once

#include "request.h"

enum MHD_Result ingest_answer(struct request *request);
