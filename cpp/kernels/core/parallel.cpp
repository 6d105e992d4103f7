// An OpenMP region ends only when all its threads have arrived, and they spin while they wait, for
// milliseconds. One image takes dozens of short loops, so on a busy machine a region per loop would
// cost many times the work itself. Only the environment can turn the spinning off, and that belongs
// to the host program.
//
// So the helper threads stay in one region for good, and sleep there on a condition variable. A
// caller offers them its loop and starts on it at once. It never waits for a helper to wake up.
// Waking takes a good part of a short loop, so a helper first lingers briefly for the next one,
// and meanwhile yields its core to any thread that wants it.
#include "kernels/core/parallel.hpp"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <thread>
#include <vector>

#ifdef _OPENMP
#include <omp.h>
#include <pthread.h>
#endif

namespace pinfast {
namespace {

void (*interrupt_check)() = nullptr;

// The tasks of one call of parallel_for, which threads take one by one.
class Loop {
 public:
  Loop(Index count, const std::function<void(Index, int)>& task) : count_(count), task_(task) {}

  void work(int worker) {
    try {
      for (Index i = next_++; i < count_ && !failed_; i = next_++) {
        if (worker == 0) poll_interrupt();
        task_(i, worker);
      }
    } catch (...) {
      if (!failed_.exchange(true)) failure_ = std::current_exception();
    }
  }

  void rethrow_failure() const {
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  const Index count_;
  const std::function<void(Index, int)>& task_;
  std::atomic<Index> next_ = 0;
  std::atomic<bool> failed_ = false;
  std::exception_ptr failure_;
};

#ifdef _OPENMP

constexpr std::chrono::microseconds kLingering{200};

// The threads that help callers with their loops. There are as many as were ever wanted at once.
class Helpers {
 public:
  // Works through the loop as worker 0, with up to `wanted` helpers.
  void share(Loop& loop, int wanted) {
    Offer offer{loop, wanted};
    std::unique_lock lock(mutex_);
    if (booked_ + wanted > started_) start(booked_ + wanted - started_);
    offers_.push_back(&offer);
    booked_ += wanted;
    lock.unlock();
    ++offers_made_;
    for (int i = 0; i < wanted; ++i) offered_.notify_one();

    loop.work(0);

    lock.lock();
    std::erase(offers_, &offer);
    offer.finished.wait(lock, [&] { return offer.working == 0; });
    booked_ -= wanted;
  }

 private:
  struct Offer {
    Loop& loop;
    int wanted, joined = 0, working = 0;
    std::condition_variable finished{};
  };

  // The region's first thread stays idle. Under OMP_PROC_BIND it has the callers' core.
  void start(int count) {
    std::thread([this, count] {
#pragma omp parallel num_threads(count + 1)
      while (true) {
        if (omp_get_thread_num() == 0) {
          std::this_thread::sleep_for(std::chrono::hours(24));
        } else {
          help_once();
        }
      }
    }).detach();
    started_ += count;
  }

  // Returns when another offer is made, or after kLingering.
  void linger(std::unique_lock<std::mutex>& lock) {
    const unsigned seen = offers_made_;
    const auto end = std::chrono::steady_clock::now() + kLingering;
    lock.unlock();
    while (offers_made_ == seen && std::chrono::steady_clock::now() < end) {
      std::this_thread::yield();
    }
    lock.lock();
  }

  void help_once() {
    std::unique_lock lock(mutex_);
    if (offers_.empty()) linger(lock);
    offered_.wait(lock, [&] { return !offers_.empty(); });
    Offer& offer = *offers_.back();
    const int worker = ++offer.joined;
    if (worker == offer.wanted) offers_.pop_back();
    ++offer.working;
    lock.unlock();

    offer.loop.work(worker);

    lock.lock();
    if (--offer.working == 0) offer.finished.notify_one();
  }

  std::atomic<unsigned> offers_made_ = 0;
  std::mutex mutex_;  // guards the members below, and the counts of every offer
  std::condition_variable offered_;
  std::vector<Offer*> offers_;  // those with room for another helper
  int started_ = 0, booked_ = 0;
};

// It is never destroyed, because its threads outlive `main`. A forked child inherits none of the
// threads, and so begins anew.
Helpers* helpers = new Helpers;
[[maybe_unused]] const int fork_handler =
    pthread_atfork(nullptr, nullptr, [] { helpers = new Helpers; });

void share(Loop& loop, int wanted) { helpers->share(loop, wanted); }

#else

void share(Loop& loop, int) { loop.work(0); }

#endif

}  // namespace

// The check takes Python's lock, so it runs only ten times per second.
void poll_interrupt() {
  using Clock = std::chrono::steady_clock;
  thread_local Clock::time_point last = Clock::now();
  const auto now = Clock::now();
  if (!interrupt_check || now - last < std::chrono::milliseconds(100)) return;
  last = now;
  interrupt_check();
}

void parallel_for(Index count, int threads, const std::function<void(Index, int)>& task) {
  Loop loop(count, task);
  const int team = static_cast<int>(std::min<Index>(threads, count));
  if (team > 1) {
    share(loop, team - 1);
  } else {
    loop.work(0);
  }
  loop.rethrow_failure();
}

void set_interrupt_check(void (*check)()) { interrupt_check = check; }

int openmp_threads() {
#ifdef _OPENMP
  return omp_get_max_threads();
#else
  return 0;
#endif
}

}  // namespace pinfast
