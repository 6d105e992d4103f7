#include "kernels/mixture/mixture.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "kernels/core/simd.hpp"

namespace pinfast {
namespace {

// One logarithm serves several factors: eight of float32's range cannot overflow a double.
double sum_of_logs(const double* values, Index count) {
  double total = 0;
  for (Index first = 0; first < count; first += 8) {
    double product = 1;
    for (Index i = first; i < std::min(count, first + 8); ++i) product *= values[i];
    total += std::log(product);
  }
  return total;
}

}  // namespace

Mixture::Mixture(std::span<const double> weights, Matrix<const double> means,
                 Matrix<const double> variances)
    : components_(means.rows),
      width_(means.cols),
      stride_(round_up(width_, simd::kLanes)),
      weights_(weights.begin(), weights.end()),
      peaks_(components_),
      rows_(2 * components_ * stride_) {
  require(components_ > 0 && width_ > 0 && std::ssize(weights) == components_ &&
              variances.rows == components_ && variances.cols == width_,
          "the mixture's weights, means and variances do not fit together");
  std::fill_n(rows_.data(), 2 * components_ * stride_, 0.0f);
  for (Index k = 0; k < components_; ++k) {
    float* row = &rows_[2 * k * stride_];
    for (Index d = 0; d < width_; ++d) {
      row[d] = means[k][d];
      row[stride_ + d] = 1 / std::sqrt(float(variances[k][d]));
    }
    const double volume =
        width_ * std::log(2 * std::numbers::pi) + sum_of_logs(variances[k], width_);
    peaks_[k] = std::max<double>(std::log(weights[k]) - 0.5 * volume, kNever);
  }
  screen_ = Screen(*this, weights, means, variances);
}

}  // namespace pinfast
