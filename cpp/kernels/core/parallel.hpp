// The one parallel loop. Every kernel cuts its work into tasks whose results do not depend on
// which thread runs them, so that any thread count gives the same bits.
#pragma once

#include <functional>

#include "kernels/core/types.hpp"

namespace pinfast {

// Calls task(i, worker) for each i in [0, count), with worker in [0, min(threads, count)) to pick
// scratch memory by. Tasks must not wait for each other, since on a busy machine the calling thread
// may run them all. The first exception stops the loop and is rethrown in the caller. Between tasks
// the calling thread checks for an interrupt, so a task should last well under a second or else
// call poll_interrupt itself.
void parallel_for(Index count, int threads, const std::function<void(Index, int)>& task);

// Throws if the user has interrupted the call.
void poll_interrupt();

// Installs the check for interrupts, which reports one by throwing. Any thread may call the check.
void set_interrupt_check(void (*check)());

// OpenMP's thread limit for the calling thread, or 0 in a build without OpenMP.
int openmp_threads();

}  // namespace pinfast
