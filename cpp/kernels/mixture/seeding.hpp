#pragma once

#include <span>
#include <vector>

#include "kernels/core/types.hpp"

namespace pinfast {

// k-means++ (Arthur and Vassilvitskii): picks a point for each of `draws`, which are uniform on
// [0, 1), with probability proportional to its weight times its squared distance from those picked
// before. Stops early when every point of positive weight coincides with a picked one.
std::vector<Index> seed_centres(Matrix<const float> points, std::span<const double> weights,
                                std::span<const double> draws, int threads);

}  // namespace pinfast
