// The cosL1 distance d(x, y) = | x / |x|_1 - y / |y|_1 |_1, in [0, 2] (the PinView report, eq. 12).
#pragma once

#include "kernels/core/types.hpp"

namespace pinfast {

// Fills `out` (x.rows by y.rows) with factor * d for every pair of rows. A row of zeros has no
// direction and lies at 2 from everything. If x and y are the same view, half the work is done.
// A value depends on its two rows alone, not on their places or on the number of threads.
// Throws std::invalid_argument if a row holds NaN or infinity. Y is float or Half.
template <typename Y>
void cos_l1_distances(Matrix<const float> x, Matrix<const Y> y, float factor, Matrix<float> out,
                      int threads);

}  // namespace pinfast
