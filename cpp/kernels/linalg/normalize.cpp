#include "kernels/linalg/normalize.hpp"

#include <algorithm>
#include <cmath>

#include "kernels/core/simd.hpp"

namespace pinfast {
namespace {

using namespace simd;

// Short float32 sums are added up in float64.
double sum_of_powers(const float* row, Index count, bool squares) {
  constexpr Index kStretch = 32 * kLanes;
  double total = 0;
  for (Index first = 0; first < count; first += kStretch) {
    Floats part{};
    for (Index i = first; i < std::min(count, first + kStretch); i += kLanes) {
      const Floats value = load_first(row + i, count - i);
      part += squares ? value * value : abs(value);
    }
    total += sum(part);
  }
  return total;
}

}  // namespace

void normalize_rows(Matrix<float> rows, Norm norm) {
  for (Index r = 0; r < rows.rows; ++r) {
    float* row = rows[r];
    // The squared L2 norm of the roots is the L1 norm of the values.
    const double total = sum_of_powers(row, rows.cols, norm == Norm::kL2);
    if (!(total > 1e-36)) continue;
    const float scale = 1 / (norm == Norm::kL1 ? total : std::sqrt(total));
    for (Index i = 0; i < rows.cols; i += kLanes) {
      Floats value = load_first(row + i, rows.cols - i);
      if (norm == Norm::kRootL2) {
        const Floats root = sqrt(abs(value));
        value = value < 0 ? -root : root;
      }
      store_first(row + i, value * scale, rows.cols - i);
    }
  }
}

}  // namespace pinfast
