#include <algorithm>

#include "bindings/pooling.hpp"
#include "kernels/codebook/lasso.hpp"
#include "kernels/codebook/llc.hpp"
#include "kernels/codebook/word_pooling.hpp"

namespace pinfast::bindings {
namespace {

using Weights = std::optional<Array<float>>;
using Numbers = std::optional<Array<std::int32_t>>;

bool all_below(std::span<const std::int32_t> values, Index limit) {
  bool inside = true;
  for (const std::int32_t value : values) inside &= (value >= 0) & (value < limit);
  return inside;
}

void check_width(const Rows& rows, const Codebook& codebook) {
  require(rows.width() == codebook.width, "the descriptors do not have the words' width");
}

// Calls kernel(pooling, regions, out) to fill an array of maps x regions x length.
template <typename Kernel>
Array<float> pooled(Index count, Index length, const Weights& weights, const Numbers& cells,
                    const Array<bool>& region_cells, Kernel&& kernel) {
  const auto regions = matrix_of(region_cells);
  const Pooling pooling = pooling_of(count, weights, cells, regions.cols);
  require(regions.rows > 0 && all_below(pooling.cells, regions.cols), "a cell is out of range");
  Array<float> vectors({pooling.maps, regions.rows, length});
  const Matrix<float> out{vectors.mutable_data(), pooling.maps * regions.rows, length};
  without_gil([&] { kernel(pooling, regions, out); });
  return vectors;
}

py::tuple local(const Rows& rows, const Codebook& codebook, Index neighbours, float ridge,
                int threads) {
  check_width(rows, codebook);
  require(neighbours > 0 && neighbours <= codebook.size, "there are too few words");
  Array<std::int32_t> words({rows.size(), neighbours});
  Array<float> coefficients({rows.size(), neighbours});
  const auto word_matrix = mutable_matrix_of(words);
  const auto coefficient_matrix = mutable_matrix_of(coefficients);
  without_gil(
      [&] { local_codes(rows, codebook, ridge, word_matrix, coefficient_matrix, threads); });
  return py::make_tuple(words, coefficients);
}

py::tuple sparse(const Rows& rows, const Dictionary& dictionary, float penalty, float ridge,
                 int threads) {
  check_width(rows, dictionary.atoms);
  const Codes codes =
      without_gil([&] { return sparse_codes(rows, dictionary, penalty, ridge, threads); });
  return py::make_tuple(to_array(codes.starts), to_array(codes.components), to_array(codes.shares));
}

template <auto Pool>
Array<float> pool_codes(const CodeArrays& arrays, Index n_words, const Weights& weights,
                        const Numbers& cells, const Array<bool>& regions) {
  const auto& [starts, words, values] = arrays;
  const CodesView codes{values_of(starts), values_of(words), values_of(values)};
  require(starts.size() > 0 && codes.starts[0] == 0 && std::ranges::is_sorted(codes.starts) &&
              codes.starts.back() <= std::min(words.size(), values.size()) &&
              all_below(codes.components, n_words),
          "the codes do not belong to this vocabulary");
  return pooled(starts.size() - 1, n_words, weights, cells, regions,
                [&](auto... arguments) { Pool(codes, arguments...); });
}

Array<float> residuals(const Rows& rows, const Codebook& codebook, const Numbers& nearest,
                       const Weights& weights, const Numbers& cells, const Array<bool>& regions,
                       int threads) {
  check_width(rows, codebook);
  const auto words = nearest ? values_of(*nearest) : std::span<const std::int32_t>();
  require(!nearest || (nearest->size() == rows.size() && all_below(words, codebook.size)),
          "the codes do not belong to these descriptors");
  return pooled(
      rows.size(), codebook.size * codebook.width, weights, cells, regions,
      [&](auto... arguments) { pool_residuals(rows, codebook, words, arguments..., threads); });
}

void bind_codebook(py::module_& module) {
  py::class_<Codebook>(module, "Codebook", py::module_local())
      .def(py::init([](const Array<float>& words) {
             return Codebook(matrix_of(words), Score::kCloseness);
           }),
           "words"_a);
  py::class_<Dictionary>(module, "Dictionary", py::module_local())
      .def(py::init([](const Array<float>& atoms) {
             const auto matrix = matrix_of(atoms);
             return without_gil([&] { return Dictionary(matrix); });
           }),
           "atoms"_a);
  module.def("local_codes", local, "rows"_a, "codebook"_a, "neighbours"_a, "ridge"_a, "threads"_a);
  module.def("sparse_codes", sparse, "rows"_a, "dictionary"_a, "penalty"_a, "ridge"_a, "threads"_a);
  module.def("pool_mean", pool_codes<pool_mean>, "codes"_a, "n_words"_a, "weights"_a, "cells"_a,
             "regions"_a);
  module.def("pool_max", pool_codes<pool_max>, "codes"_a, "n_words"_a, "weights"_a, "cells"_a,
             "regions"_a);
  module.def("pool_residuals", residuals, "rows"_a, "codebook"_a, "nearest"_a, "weights"_a,
             "cells"_a, "regions"_a, "threads"_a);
}

const Topic codebook_topic{"codebook", bind_codebook};

}  // namespace
}  // namespace pinfast::bindings
