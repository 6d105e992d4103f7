// What the encoders' bindings share: codes and the arguments of pooling.
#pragma once

#include <optional>
#include <tuple>

#include "bindings/topic.hpp"
#include "kernels/mixture/moments.hpp"

namespace pinfast::bindings {

using CodeArrays = std::tuple<Array<Index>, Array<std::int32_t>, Array<float>>;

template <typename T>
Array<T> to_array(const std::vector<T>& values) {
  return Array<T>(std::ssize(values), values.data());
}

inline Pooling pooling_of(Index count, const std::optional<Array<float>>& weights,
                          const std::optional<Array<std::int32_t>>& cells, Index n_cells) {
  Pooling pooling{{}, {}, 1, n_cells};
  if (weights) {
    pooling.weights = matrix_of(*weights);
    pooling.maps = pooling.weights.cols;
    require(pooling.weights.rows == count && pooling.maps > 0, "weights have a wrong shape");
  }
  if (cells) pooling.cells = values_of(*cells);
  require(n_cells > 0 && (!cells || cells->size() == count), "cells have a wrong shape");
  return pooling;
}

}  // namespace pinfast::bindings
