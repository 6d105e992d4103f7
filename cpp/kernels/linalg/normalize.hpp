#pragma once

#include "kernels/core/types.hpp"

namespace pinfast {

enum class Norm { kL1, kL2, kRootL2 };

// In place, scales each row to length 1; kRootL2 first takes sign(z) sqrt(|z|). A row of
// zeros stays as it is.
void normalize_rows(Matrix<float> rows, Norm norm);

}  // namespace pinfast
