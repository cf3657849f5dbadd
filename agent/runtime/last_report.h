/* What the exit thread makes of a failure. It never enters the JVM. */
#pragma once

/* Before fatal_paths_install(). */
void last_report_prepare(void);

/* On any thread: has the open window end with `heap_exhausted`. Does not wait. */
void last_report_on_full_heap(void);

/* Does that, or reports the failure that waits and lets its thread go on. */
void last_report_serve(void);
