/* The JVM gives its CPU time only in steps of 10 ms. */
#include "../c/workload.h"

int64_t Java_Stopwatch_cpuNanoseconds(void) { return clock_ns(CLOCK_PROCESS_CPUTIME_ID); }
