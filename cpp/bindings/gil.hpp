// Releasing Python's lock around a kernel, and taking it back safely.
#pragma once

#include <pybind11/pybind11.h>

namespace pinfast::bindings {

// Releases the GIL for its lifetime. Unlike pybind11's own guard, it lets the program end while a
// daemon thread is in a kernel.
class ReleasedGil {
 public:
  ReleasedGil();
  ~ReleasedGil();
  ReleasedGil(const ReleasedGil&) = delete;
  ReleasedGil& operator=(const ReleasedGil&) = delete;
};

// Runs a kernel while other Python threads go on. The kernel must not touch Python objects.
template <typename Kernel>
auto without_gil(Kernel&& kernel) {
  const ReleasedGil released;
  return kernel();
}

// Within `without_gil`, runs Python's signal handlers and throws what they raise, such as
// KeyboardInterrupt. On any other thread it does nothing.
void raise_pending_signal();

}  // namespace pinfast::bindings
