/* What the exit thread makes of a failure. It never enters the JVM. */
#pragma once

/* Before fatal_paths_install(). */
void last_report_prepare(void);

/* Reports the failure that waits, if there is one, and lets its thread go on. */
void last_report_serve(void);
