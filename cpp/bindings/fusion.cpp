#include <algorithm>
#include <limits>

#include "bindings/topic.hpp"
#include "kernels/fusion/fusion_loss.hpp"
#include "kernels/fusion/precision_search.hpp"

namespace pinfast::bindings {
namespace {

py::tuple loss(const Array<float>& scores, const Array<float>& targets, const Array<float>& costs,
               bool softmax, const Array<Index>& rows, const Array<float>& parameters,
               int threads) {
  require(scores.ndim() == 3 && scores.size() > 0, "scores must be sources x n x C");
  const Index sources = scores.shape(0), n = scores.shape(1), classes = scores.shape(2);
  const auto shaped = [](const Array<float>& array, Index height, Index width) {
    const auto matrix = matrix_of(array);
    require(matrix.rows == height && matrix.cols == width, "an array does not fit the scores");
    return matrix;
  };
  const FusionProblem problem{{scores.data(), sources * n, classes},
                              shaped(targets, n, classes),
                              shaped(costs, n, softmax ? 1 : classes),
                              softmax};
  const auto chosen = values_of(rows);
  require(std::ranges::all_of(chosen, [&](Index row) { return 0 <= row && row < n; }),
          "a row is out of range");
  require(threads > 0, "threads must be positive");
  const auto point = shaped(parameters, sources + 1, classes);
  Array<double> gradient({sources + 1, classes});
  const auto out = mutable_matrix_of(gradient);
  const double value =
      without_gil([&] { return fusion_loss(problem, chosen, point, out, threads); });
  return py::make_tuple(value, gradient);
}

double mixture(const Array<double>& positives, const Array<double>& negatives, int threads) {
  const auto hits = matrix_of(positives), misses = matrix_of(negatives);
  require(hits.cols == 2 && misses.cols == 2, "each item needs two scores");
  require(0 < hits.rows && hits.rows <= std::numeric_limits<std::int32_t>::max(),
          "the number of positives is out of range");
  return without_gil([&] { return best_mixture(hits, misses, threads); });
}

void bind_fusion(py::module_& module) {
  module.def("loss", loss, "scores"_a, "targets"_a, "costs"_a, "softmax"_a, "rows"_a,
             "parameters"_a, "threads"_a);
  module.def("best_mixture", mixture, "positives"_a, "negatives"_a, "threads"_a);
}

const Topic fusion_topic{"fusion", bind_fusion};

}  // namespace
}  // namespace pinfast::bindings
