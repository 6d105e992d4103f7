#include "bindings/gil.hpp"

#include <chrono>
#include <thread>
#include <utility>

namespace pinfast::bindings {
namespace {

// Python's state for this thread, while the thread has released the GIL.
thread_local PyThreadState* released_state = nullptr;

void release_gil() { released_state = PyEval_SaveThread(); }

// Once the interpreter is shutting down, Python before 3.14 ends a thread that asks for the GIL, by
// unwinding its stack. That would abort in a destructor, and free arrays that helper threads still
// use. So the thread sleeps until the process ends, as it does in later versions of Python.
void retake_gil() {
  try {
    PyEval_RestoreThread(std::exchange(released_state, nullptr));
  } catch (...) {
    while (true) std::this_thread::sleep_for(std::chrono::hours(24));
  }
}

}  // namespace

ReleasedGil::ReleasedGil() { release_gil(); }

ReleasedGil::~ReleasedGil() { retake_gil(); }

void raise_pending_signal() {
  if (!released_state) return;
  retake_gil();
  struct ReleaseAgain {
    ~ReleaseAgain() { release_gil(); }
  } release_again;
  if (PyErr_CheckSignals() != 0) throw pybind11::error_already_set();
}

}  // namespace pinfast::bindings
