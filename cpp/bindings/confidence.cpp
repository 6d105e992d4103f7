#include <algorithm>
#include <optional>
#include <utility>

#include "bindings/topic.hpp"
#include "kernels/confidence/density.hpp"
#include "kernels/confidence/ranks.hpp"

namespace pinfast::bindings {
namespace {

Array<double> ranks(const Array<double>& sorted, const Array<Index>& starts,
                    const Array<double>& levels, const Array<double>& queries, int threads) {
  const auto values = matrix_of(queries);
  const auto bounds = values_of(starts);
  require(values.cols > 0 && starts.size() == values.cols + 1,
          "one reference per column is needed");
  require(bounds.front() == 0 && std::ranges::is_sorted(bounds) && bounds.back() == sorted.size(),
          "starts must divide the reference values");
  require(levels.size() == sorted.size() + values.cols, "one level per rank is needed");
  Array<double> result({values.rows, values.cols});
  const auto out = mutable_matrix_of(result);
  without_gil(
      [&] { look_up_ranks(values_of(sorted), bounds, values_of(levels), values, out, threads); });
  return result;
}

// Without references, `queries` holds the distances to them.
std::pair<Array<double>, float> density(const Array<float>& queries,
                                        const std::optional<Array<float>>& references,
                                        const Array<Index>& groups, int threads,
                                        Reduction::Kind kind, Index k, float beta,
                                        const Array<float>& radii, const Array<float>& weights) {
  const auto rows = matrix_of(queries), others = matrix_of(references.value_or(queries));
  const Index count = references ? others.rows : rows.cols;
  require(rows.cols == others.cols, "queries and references differ in width");
  require(k > 0 && beta > 0 && threads > 0, "k, beta and threads must be positive");
  require(kind != Reduction::Kind::mean_kernel || weights.size() == count,
          "one weight per reference is needed");
  require(groups.size() == 0 || (groups.size() == count && rows.rows == count),
          "one group per query and per reference is needed");
  const Reduction reduction{kind, k, beta, values_of(radii), values_of(weights), values_of(groups)};
  Array<double> result(rows.rows);
  const auto out = mutable_values_of(result);
  const float farthest = without_gil([&] {
    return references ? reduce_cos_l1(reduction, rows, others, out, threads)
                      : reduce_distances(reduction, rows, out, threads);
  });
  return {result, farthest};
}

void bind_confidence(py::module_& module) {
  py::enum_<Reduction::Kind>(module, "Reduction", py::module_local())
      .value("kth_nearest", Reduction::Kind::kth_nearest)
      .value("share_within", Reduction::Kind::share_within)
      .value("mean_kernel", Reduction::Kind::mean_kernel)
      .value("mean_exp", Reduction::Kind::mean_exp);
  module.def("reduce", density, "queries"_a, "references"_a, "groups"_a, "threads"_a, "kind"_a,
             "k"_a = 1, "beta"_a = 1, "radii"_a = py::tuple(), "weights"_a = py::tuple());
  module.def("look_up_ranks", ranks, "sorted"_a, "starts"_a, "levels"_a, "queries"_a, "threads"_a);
}

const Topic confidence_topic{"confidence", bind_confidence};

}  // namespace
}  // namespace pinfast::bindings
