#include "kernels/classifiers/exemplars.hpp"

#include <algorithm>

#include "bindings/topic.hpp"

namespace pinfast::bindings {
namespace {

// For each array of members, a pair of coefficients and biases.
py::list train(const Array<float>& gram, const Array<Index>& classes,
               const std::vector<Array<Index>>& members, float positive_cost, float negative_cost,
               int threads) {
  const auto matrix = matrix_of(gram);
  require(matrix.rows == matrix.cols && classes.size() == matrix.rows,
          "the Gram matrix must be square, with a class for each row");
  const auto is_row = [&](Index row) { return 0 <= row && row < matrix.rows; };
  py::list models;
  std::vector<ExemplarSet> sets;
  for (const auto& rows : members) {
    require(std::ranges::all_of(values_of(rows), is_row), "a member is out of range");
    Array<float> coefficients({rows.size(), rows.size()}), biases(rows.size());
    sets.push_back({values_of(rows), mutable_matrix_of(coefficients), mutable_values_of(biases)});
    models.append(py::make_tuple(coefficients, biases));
  }
  without_gil([&] {
    train_exemplars(matrix, values_of(classes), sets, {positive_cost, negative_cost}, threads);
  });
  return models;
}

void bind_exemplars(py::module_& module) {
  module.def("train", train, "gram"_a, "classes"_a, "members"_a, "positive_cost"_a,
             "negative_cost"_a, "threads"_a);
}

const Topic exemplars_topic{"exemplars", bind_exemplars};

}  // namespace
}  // namespace pinfast::bindings
