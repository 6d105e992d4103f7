// Weighted sums of descriptors by component, which EM, k-means, Fisher vectors, VLAD and bags of
// words all start from. With posteriors g, patch weights a and offsets o = x - mean_k:
//   count = sum a g,   first = sum a g o,   second = sum a g o^2.
// Measuring from each component's own mean keeps float32 from cancelling.
#pragma once

#include <optional>
#include <span>

#include "kernels/mixture/codes.hpp"

namespace pinfast {

// Sums are kept apart for each weight map and each cell of a pyramid's finest grid.
struct Pooling {
  Matrix<const float> weights;          // descriptors x maps, or without data for one map of ones
  std::span<const std::int32_t> cells;  // by descriptor, or empty for one cell
  Index maps = 1, n_cells = 1;
};

template <typename Sum, typename Total>
struct MomentsOf {
  Sum* sums;      // [map][cell][component][count, first (width), second (width)]
  Total* totals;  // [map][cell]: sum a
};
using Moments = MomentsOf<float, double>;
using MomentsView = MomentsOf<const float, const double>;

// Overwrites `out`. Posteriors under `cutoff` are dropped; a cutoff of 1 assigns each descriptor to
// its likeliest component. `codes`, if given, stand in for the posteriors; if not, the result is
// sum a log p(x) for the first map.
double pool_moments(const Rows& rows, const Mixture& mixture, float cutoff,
                    const std::optional<CodesView>& codes, const Pooling& pooling, Moments out,
                    int threads);

}  // namespace pinfast
