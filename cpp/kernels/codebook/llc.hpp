// Locality-constrained linear coding (Wang et al. 2010), in its fast form. With Z holding the rows
// (word - x) of the nearest words and V = Z Z^T, the code solves (V + ridge trace(V) I) u = 1 and
// is then divided by its sum. With one neighbour it is hard assignment.
#pragma once

#include "kernels/codebook/codebook.hpp"
#include "kernels/descriptors/rows.hpp"

namespace pinfast {

// Both outputs are descriptors x neighbours; each row's words ascend.
void local_codes(const Rows& rows, const Codebook& codebook, float ridge,
                 Matrix<std::int32_t> words, Matrix<float> coefficients, int threads);

}  // namespace pinfast
