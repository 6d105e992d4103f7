// The module itself: it gathers the topics and describes the processor.
#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "bindings/topic.hpp"
#include "kernels/core/parallel.hpp"

namespace pinfast::bindings {
namespace {

auto& topics() {
  static std::vector<std::pair<const char*, void (*)(py::module_&)>> all;
  return all;
}

// From the narrowest to the widest; the features mirror the flags in CMakeLists.txt.
std::vector<std::string> supported_isas() {
  std::vector<std::string> names{"baseline"};
#if defined(__x86_64__)
  const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                    __builtin_cpu_supports("bmi2");
  const bool avx512 = avx2 && __builtin_cpu_supports("avx512f") &&
                      __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
                      __builtin_cpu_supports("avx512vl");
  if (avx2) names.emplace_back("avx2");
  if (avx512) names.emplace_back("avx512");
  if (avx512 && __builtin_cpu_supports("avx512vnni")) names.emplace_back("avx512vnni");
#endif
  // Those that were built.
  names.resize(std::min<std::size_t>(names.size(), PINFAST_WIDEST + 1));
  names.erase(names.begin(), names.begin() + std::min<Index>(names.size(), PINFAST_NARROWEST));
  return names;
}

}  // namespace

Topic::Topic(const char* name, void (*bind)(py::module_&)) { topics().emplace_back(name, bind); }

}  // namespace pinfast::bindings

PYBIND11_MODULE(core, module) {
  using namespace pinfast;
  set_interrupt_check(bindings::raise_pending_signal);
  module.def("supported_isas", bindings::supported_isas);
  module.def("openmp_threads", openmp_threads);
  for (const auto& [name, bind] : bindings::topics()) {
    auto submodule = module.def_submodule(name);
    bind(submodule);
  }
}
