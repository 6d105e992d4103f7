#include "bindings/topic.hpp"
#include "kernels/extremes.hpp"
#include "kernels/scores.hpp"

namespace pinfast::bindings {
namespace {

// Calls body with a float32 array as it is, and with any other as float64.
template <typename Body>
auto in_own_precision(const py::array& values, Body body) {
  return py::isinstance<py::array_t<float>>(values) ? body(Array<float>(values))
                                                    : body(Array<double>(values));
}

std::pair<double, double> extremes(const py::array& values) {
  return in_own_precision(values, [](const auto& array) -> std::pair<double, double> {
    return without_gil([&] { return finite_extremes(values_of(array)); });
  });
}

Array<double> probabilities_of(const py::array& scores, bool sigmoids) {
  return in_own_precision(scores, [&](const auto& array) {
    const auto rows = matrix_of(array);
    require(rows.cols > 0, "scores need a column");
    Array<double> result({rows.rows, rows.cols});
    const auto out = mutable_matrix_of(result);
    without_gil([&] { probabilities(rows, sigmoids, out); });
    return result;
  });
}

Array<double> log_sigmoids_of(const Array<double>& scores) {
  Array<double> result(std::vector(scores.shape(), scores.shape() + scores.ndim()));
  double* out = result.mutable_data();
  without_gil([&] { log_sigmoids(values_of(scores), out); });
  return result;
}

template <typename T>
Matrix<const T> stacked(const Array<T>& array) {
  require(array.ndim() == 3 && array.shape(0) > 0, "expected sources x rows x classes");
  return {array.data(), array.shape(0) * array.shape(1), array.shape(2)};
}

Array<double> weighted_sum_of(const py::array& scores, const Array<double>& weights) {
  return in_own_precision(scores, [&](const auto& array) {
    const auto values = stacked(array);
    const auto factors = stacked(weights);
    for (int axis = 0; axis < 3; ++axis) {
      require(weights.shape(axis) == array.shape(axis) || (axis > 0 && weights.shape(axis) == 1),
              "the weights do not fit the scores");
    }
    Array<double> result({array.shape(1), array.shape(2)});
    const auto out = mutable_matrix_of(result);
    without_gil([&] { weighted_sum(values, factors, out); });
    return result;
  });
}

void bind(py::module_& module) {
  module.def("finite_extremes", extremes, "values"_a);
  module.def("probabilities", probabilities_of, "scores"_a, "sigmoids"_a = false);
  module.def("log_sigmoids", log_sigmoids_of, "scores"_a);
  module.def("weighted_sum", weighted_sum_of, "scores"_a, "weights"_a);
}

const Topic topic{"arrays", bind};

}  // namespace
}  // namespace pinfast::bindings
