#include "bindings/topic.hpp"
#include "kernels/linalg/cos_l1.hpp"
#include "kernels/linalg/half.hpp"

namespace pinfast::bindings {
namespace {

template <typename Y>
Array<float> cos_l1(const Array<float>& x, const Array<Y>& y, int threads) {
  const auto left = matrix_of(x);
  const auto right = matrix_of(y);
  require(left.cols == right.cols, "x and y differ in width");
  require(threads > 0, "threads must be positive");
  Array<float> result({left.rows, right.rows});
  const auto out = mutable_matrix_of(result);
  without_gil([&] { cos_l1_distances(left, right, -1.0f, out, threads); });
  return result;
}

void bind_pairwise(py::module_& module) {
  module.def("cos_l1", cos_l1<float>, "x"_a, "y"_a, "threads"_a);
  module.def("cos_l1_to_halves", cos_l1<Half>, "x"_a, "y"_a, "threads"_a);
}

const Topic pairwise_topic{"pairwise", bind_pairwise};

}  // namespace
}  // namespace pinfast::bindings
