// Exact line search for average precision. The ranking by (1 - t) u + t v changes its
// non-interpolated AP only where a positive and a negative swap places, so one sweep over those
// swaps visits every value that AP takes.
#pragma once

#include "kernels/core/types.hpp"

namespace pinfast {

// Each row is an item's (u, v). Returns the middle of the interval of t in (0, 1) with the best AP;
// among equals, the middle nearest 0.5. A negative that ties with a positive ranks above it.
double best_mixture(Matrix<const double> positives, Matrix<const double> negatives, int threads);

}  // namespace pinfast
