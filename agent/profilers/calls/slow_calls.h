/* The SlowCalls record. Its profiler, which drains last, emits what this has begun. */
#pragma once

/* Before the kinds drain: takes the window's slowest calls, and then asks for their samples. */
void slow_calls_take(void);
void slow_calls_ask_for_samples(void);
