#include <optional>
#include <string>

#include "bindings/pooling.hpp"
#include "kernels/descriptors/pyramid.hpp"
#include "kernels/linalg/normalize.hpp"
#include "kernels/mixture/fisher.hpp"
#include "kernels/mixture/seeding.hpp"

namespace pinfast::bindings {
namespace {

void check_fit(const Rows& rows, const Mixture& mixture, float cutoff) {
  require(rows.width() == mixture.width(), "the descriptors do not have the mixture's width");
  require(cutoff > 0 && cutoff <= 1, "cutoff must lie in (0, 1]");
}

Mixture make_mixture(const Array<double>& weights, const Array<double>& means,
                     const Array<double>& variances) {
  return Mixture(values_of(weights), matrix_of(means), matrix_of(variances));
}

py::tuple assign_rows(const Rows& rows, const Mixture& mixture, float cutoff, int threads) {
  check_fit(rows, mixture, cutoff);
  const Codes codes = without_gil([&] { return assign(rows, mixture, cutoff, threads); });
  return py::make_tuple(to_array(codes.starts), to_array(codes.components), to_array(codes.shares),
                        to_array(codes.log_likelihoods));
}

py::tuple moments(const Rows& rows, const Mixture& mixture, float cutoff,
                  const std::optional<CodeArrays>& code_arrays,
                  const std::optional<Array<float>>& weights,
                  const std::optional<Array<std::int32_t>>& cells, Index n_cells, int threads) {
  check_fit(rows, mixture, cutoff);
  const Pooling pooling = pooling_of(rows.size(), weights, cells, n_cells);
  std::optional<CodesView> codes;
  if (code_arrays) {
    const auto& [starts, components, shares] = *code_arrays;
    require(starts.size() == rows.size() + 1 && components.size() == shares.size(),
            "the codes do not belong to these descriptors");
    codes = {values_of(starts), values_of(components), values_of(shares)};
  }
  Array<float> sums({pooling.maps, n_cells, mixture.components(), 1 + 2 * mixture.width()});
  Array<double> totals({pooling.maps, n_cells});
  const Moments out{sums.mutable_data(), totals.mutable_data()};
  const double log_likelihood = without_gil(
      [&] { return pool_moments(rows, mixture, cutoff, codes, pooling, out, threads); });
  return py::make_tuple(sums, totals, log_likelihood);
}

Array<float> fisher(const Mixture& mixture, const Array<float>& sums, const Array<double>& totals,
                    const Array<bool>& region_cells, bool weight_block, int threads) {
  const auto regions = matrix_of(region_cells);
  const Index maps = matrix_of(totals).rows, components = mixture.components();
  require(totals.shape(1) == regions.cols &&
              sums.size() == totals.size() * components * (1 + 2 * mixture.width()),
          "the moments do not fit the mixture and the regions");
  const Index length = components * (weight_block + 2 * mixture.width());
  Array<float> vectors({maps, regions.rows, length});
  const Matrix<float> out{vectors.mutable_data(), maps * regions.rows, length};
  const MomentsView view{sums.data(), totals.data()};
  without_gil([&] { fisher_vectors(mixture, view, regions, weight_block, out, threads); });
  return vectors;
}

void normalize(Array<float>& rows, const std::string& name) {
  require(name == "l1" || name == "l2" || name == "root", "unknown norm");
  const Norm norm = name == "l1" ? Norm::kL1 : name == "l2" ? Norm::kL2 : Norm::kRootL2;
  const auto matrix = mutable_matrix_of(rows);
  without_gil([&] { normalize_rows(matrix, norm); });
}

Array<Index> seed(const Array<float>& points, const Array<double>& weights,
                  const Array<double>& draws, int threads) {
  const auto matrix = matrix_of(points);
  require(weights.size() == matrix.rows, "every point needs a weight");
  return to_array(without_gil(
      [&] { return seed_centres(matrix, values_of(weights), values_of(draws), threads); }));
}

Array<float> centres(const Array<float>& boxes, std::pair<float, float> shape) {
  require(matrix_of(boxes).cols == 4, "boxes must have 4 columns");
  Array<float> out({Index{boxes.shape(0)}, Index{2}});
  box_centres(matrix_of(boxes), shape.first, shape.second, mutable_matrix_of(out));
  return out;
}

Array<std::int32_t> cells(const Array<float>& points, const Array<float>& row_cuts,
                          const Array<float>& column_cuts) {
  require(matrix_of(points).cols == 2, "centres must have 2 columns");
  Array<std::int32_t> out(points.shape(0));
  grid_cells(matrix_of(points), values_of(row_cuts), values_of(column_cuts),
             mutable_values_of(out));
  return out;
}

void bind_encoding(py::module_& module) {
  py::class_<Mixture>(module, "Mixture", py::module_local())
      .def(py::init(&make_mixture), "weights"_a, "means"_a, "variances"_a);
  module.def("assign", assign_rows, "rows"_a, "mixture"_a, "cutoff"_a, "threads"_a);
  module.def("moments", moments, "rows"_a, "mixture"_a, "cutoff"_a, "codes"_a, "weights"_a,
             "cells"_a, "n_cells"_a, "threads"_a);
  module.def("fisher", fisher, "mixture"_a, "sums"_a, "totals"_a, "regions"_a, "weight_block"_a,
             "threads"_a);
  module.def("normalize", normalize, "rows"_a.noconvert(), "norm"_a);
  module.def("seed", seed, "points"_a, "weights"_a, "draws"_a, "threads"_a);
  module.def("centres", centres, "boxes"_a, "shape"_a);
  module.def("cells", cells, "centres"_a, "row_cuts"_a, "column_cuts"_a);
}

const Topic encoding_topic{"encoding", bind_encoding};

}  // namespace
}  // namespace pinfast::bindings
