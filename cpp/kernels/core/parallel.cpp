#include "kernels/parallel.hpp"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <exception>

#ifdef _OPENMP
#include <omp.h>
#include <pthread.h>
#endif

namespace pinfast {
namespace {

void (*interrupt_check)() = nullptr;

#ifdef _OPENMP
int worker_number() { return omp_get_thread_num(); }
#else
int worker_number() { return 0; }
#endif

}  // namespace

// The check takes Python's lock, so it runs only ten times a second.
void poll_interrupt() {
  if (worker_number() != 0) return;
  using Clock = std::chrono::steady_clock;
  thread_local Clock::time_point last = Clock::now();
  const auto now = Clock::now();
  if (!interrupt_check || now - last < std::chrono::milliseconds(100)) return;
  last = now;
  interrupt_check();
}

void parallel_for(Index count, int threads, const std::function<void(Index, int)>& task) {
  const int team = static_cast<int>(std::min<Index>(threads, count));
  if (team <= 1) {
    for (Index i = 0; i < count; ++i) {
      poll_interrupt();
      task(i, 0);
    }
    return;
  }
  std::atomic<Index> next = 0;
  std::atomic<bool> failed = false;
  std::exception_ptr failure;
#pragma omp parallel num_threads(team)
  {
    const int worker = worker_number();
    try {
      for (Index i = next++; i < count && !failed; i = next++) {
        poll_interrupt();
        task(i, worker);
      }
    } catch (...) {
      if (!failed.exchange(true)) failure = std::current_exception();
    }
  }
  if (failure) std::rethrow_exception(failure);
}

void set_up_threads(void (*check_interrupt)()) {
  interrupt_check = check_interrupt;
#if defined(_OPENMP) && !defined(KMP_VERSION_MAJOR)
  // GCC's runtime hangs in a child that inherits a pool without its threads, so the pool is ended
  // before each fork. LLVM's runtime (KMP) has fork handlers of its own.
  pthread_atfork([] { omp_pause_resource_all(omp_pause_soft); }, nullptr, nullptr);
#endif
}

int openmp_threads() {
#ifdef _OPENMP
  return omp_get_max_threads();
#else
  return 0;
#endif
}

}  // namespace pinfast
