// The two products of half.hpp for a block of a few hundred stored rows, rounded as in panels.hpp.
#pragma once

#include "kernels/linalg/half.hpp"

namespace pinfast {

void coarse_dot_rows(Matrix<const Half> stored, Matrix<const float> rows, Matrix<float> products,
                     int threads);

// For at most 1,024 stored rows.
void coarse_add_combinations(Matrix<const float> factors, Matrix<const Half> stored,
                             Matrix<float> sums, int threads);

}  // namespace pinfast
