#include <algorithm>

#include "bindings/topic.hpp"
#include "kernels/ranks.hpp"

namespace pinfast::bindings {
namespace {

Array<double> ranks(const Array<double>& sorted, const Array<Index>& starts,
                    const Array<double>& levels, const Array<double>& queries, int threads) {
  const auto values = matrix_of(queries);
  const auto bounds = values_of(starts);
  require(values.cols > 0 && starts.size() == values.cols + 1, "one reference a column is needed");
  require(bounds.front() == 0 && std::ranges::is_sorted(bounds) && bounds.back() == sorted.size(),
          "starts must divide the reference values");
  require(levels.size() == sorted.size() + values.cols, "one level a rank is needed");
  Array<double> result({values.rows, values.cols});
  const auto out = mutable_matrix_of(result);
  without_gil(
      [&] { look_up_ranks(values_of(sorted), bounds, values_of(levels), values, out, threads); });
  return result;
}

void bind(py::module_& module) {
  module.def("look_up_ranks", ranks, "sorted"_a, "starts"_a, "levels"_a, "queries"_a, "threads"_a);
}

const Topic topic{"confidence", bind};

}  // namespace
}  // namespace pinfast::bindings
