#include "bindings/pooling.hpp"
#include "kernels/saliency/neighbours.hpp"
#include "kernels/saliency/patch_fisher.hpp"
#include "kernels/saliency/som.hpp"
#include "kernels/saliency/spread.hpp"
#include "kernels/saliency/tile_statistics.hpp"

namespace pinfast::bindings {
namespace {

// The mixture, the points, their codes, the rows in use and the cutoff.
using PatchArrays = std::tuple<const Mixture&, Array<float>, CodeArrays, Array<Index>, float>;

PatchVectors patches_of(const PatchArrays& arrays) {
  const auto& [mixture, points, codes, rows, cutoff] = arrays;
  const auto& [starts, components, shares] = codes;
  require(matrix_of(points).cols == mixture.width(), "the points do not have the mixture's width");
  require(starts.size() == points.shape(0) + 1 && components.size() == shares.size(),
          "the codes do not belong to these points");
  const CodesView view{values_of(starts), values_of(components), values_of(shares)};
  return {mixture, matrix_of(points), view, values_of(rows), cutoff};
}

Index count_models(const PatchVectors& patches, const Array<float>& models) {
  require(models.ndim() == 3 && models.shape(0) == patches.mixture.components() &&
              models.shape(2) == patches.block_length(),
          "the models do not fit the mixture");
  return models.shape(1);
}

py::tuple products(const PatchArrays& arrays, const Array<float>& models) {
  const PatchVectors patches = patches_of(arrays);
  Array<float> values({patches.size(), count_models(patches, models)}), norms(patches.size());
  const auto out = mutable_matrix_of(values);
  const auto lengths = mutable_values_of(norms);
  without_gil([&] { patch_products(patches, models.data(), out, lengths); });
  return py::make_tuple(values, norms);
}

Array<float> sums(const PatchArrays& arrays, const Array<float>& factors) {
  const PatchVectors patches = patches_of(arrays);
  const auto columns = matrix_of(factors);
  require(columns.rows == patches.size(), "every patch needs a row of factors");
  Array<float> totals({patches.mixture.components(), columns.cols, patches.block_length()});
  float* const out = totals.mutable_data();
  without_gil([&] { patch_sums(patches, columns, out); });
  return totals;
}

Array<float> windows(const PatchArrays& arrays, const Array<Index>& starts,
                     const Array<float>& models) {
  const PatchVectors patches = patches_of(arrays);
  require(starts.size() > 0, "starts is empty");
  Array<float> similarities({Index{starts.size() - 1}, count_models(patches, models)});
  const auto out = mutable_matrix_of(similarities);
  without_gil([&] { window_similarities(patches, values_of(starts), models.data(), out); });
  return similarities;
}

Array<float> spread_values(const Array<float>& values, const Array<float>& boxes,
                           std::pair<float, float> shape, float smoothing,
                           std::pair<Index, Index> cells) {
  const auto columns = matrix_of(values), corners = matrix_of(boxes);
  Array<float> maps({columns.cols, cells.first, cells.second});
  const Matrix<float> out{maps.mutable_data(), columns.cols * cells.first, cells.second};
  without_gil(
      [&] { spread(columns, corners, shape.first, shape.second, smoothing, cells.first, out); });
  return maps;
}

Array<float> neighbour_sums(const Array<std::uint16_t>& foregrounds,
                            const Array<std::uint16_t>& backgrounds,
                            const Array<std::uint64_t>& signs, const Array<float>& norms,
                            const Array<Index>& candidates, const Array<float>& query,
                            const Array<std::uint64_t>& query_signs, Index shortlist, Index count) {
  const ImageBank bank{matrix_of(foregrounds), matrix_of(backgrounds), matrix_of(signs),
                       values_of(norms)};
  for (const auto& part : {bank.foregrounds, bank.backgrounds}) {
    require(part.rows == norms.size() && part.cols == query.size(), "the bank has a wrong shape");
  }
  require(bank.signs.rows == norms.size() && bank.signs.cols == query_signs.size(),
          "the signs have a wrong shape");
  Array<float> totals({Index{2}, Index{query.size()}});
  const auto out = mutable_matrix_of(totals);
  without_gil([&] {
    sum_neighbours(bank, values_of(candidates), values_of(query), values_of(query_signs), shortlist,
                   count, out);
  });
  return totals;
}

Array<Index> descend(const Array<float>& points, const Array<float>& units,
                     const Array<Index>& parents) {
  const auto rows = matrix_of(points), level = matrix_of(units);
  require(parents.size() == rows.rows, "every point needs a parent");
  Array<Index> best(rows.rows, parents.data());
  const auto out = mutable_values_of(best);
  without_gil([&] { descend_som(rows, level, out); });
  return best;
}

template <typename Pixel>
py::tuple tiles(const Array<Pixel>& pixels, Index step, Index rows, Index cols) {
  require(pixels.ndim() == 3 && pixels.size() > 0, "expected H x W x C pixels");
  require(step > 0 && rows > 0 && cols > 0 && rows % 2 + cols % 2 == 0, "the grid is malformed");
  const Index channels = pixels.shape(2);
  const Matrix<const Pixel> in{pixels.data(), pixels.shape(0), pixels.shape(1) * channels};
  Array<float> colours({rows / 2, cols / 2, kColourBins}), edges({rows, cols, kEdgeDirections});
  Array<float> corners({rows, cols});
  const TileStatistics out{rows, cols, colours.mutable_data(), edges.mutable_data(),
                           corners.mutable_data()};
  without_gil([&] { tile_statistics(in, channels, step, out); });
  return py::make_tuple(colours, edges, corners);
}

void bind_learned_saliency(py::module_& module) {
  module.def("patch_products", products, "patches"_a, "models"_a);
  module.def("patch_sums", sums, "patches"_a, "factors"_a);
  module.def("window_similarities", windows, "patches"_a, "starts"_a, "models"_a);
  module.def("spread", spread_values, "values"_a, "boxes"_a, "shape"_a, "smoothing"_a, "cells"_a);
  module.def("neighbour_sums", neighbour_sums, "foregrounds"_a, "backgrounds"_a, "signs"_a,
             "norms"_a, "candidates"_a, "query"_a, "query_signs"_a, "shortlist"_a, "count"_a);
  module.def("descend", descend, "points"_a, "units"_a, "parents"_a);
  module.def("tile_statistics", tiles<float>, "pixels"_a, "step"_a, "rows"_a, "cols"_a);
  module.def("tile_statistics", tiles<std::uint8_t>, "pixels"_a, "step"_a, "rows"_a, "cols"_a);
  module.attr("SOM_BRANCHING") = kSomBranching;
}

const Topic learned_saliency_topic{"learned_saliency", bind_learned_saliency};

}  // namespace
}  // namespace pinfast::bindings
