#include "kernels/mixture.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "kernels/tiles.hpp"

namespace pinfast {
namespace {

using namespace simd;

constexpr double kNever = -1e37;  // a logit that no descriptor can reach, yet finite in float32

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

// The mixture's own mean and deviation, which keep the expanded square from cancelling.
void standardize(std::span<const double> weights, Matrix<const double> means,
                 Matrix<const double> variances, Screen& screen) {
  std::vector<double> centre(means.cols), variance(means.cols);
  for (Index k = 0; k < means.rows; ++k) {
    for (Index d = 0; d < means.cols; ++d) centre[d] += weights[k] * means[k][d];
  }
  for (Index k = 0; k < means.rows; ++k) {
    for (Index d = 0; d < means.cols; ++d) {
      const double offset = means[k][d] - centre[d];
      variance[d] += weights[k] * (variances[k][d] + offset * offset);
    }
  }
  for (Index d = 0; d < means.cols; ++d) {
    screen.centre[d] = centre[d];
    screen.inverse_spread[d] = 1 / std::sqrt(variance[d]);
  }
}

void quantize(Index k, const double* mean, const double* variance, Index width, double peak,
              std::vector<double>& coefficients, Screen& screen) {
  double bias = peak, squares = 0;
  for (Index d = 0; d < width; ++d) {
    const double scale = screen.inverse_spread[d];
    const double offset = (mean[d] - screen.centre[d]) * scale;
    const double precision = 1 / (variance[d] * scale * scale);
    const double linear = offset * precision, quadratic = -0.5 * precision;
    coefficients[2 * d] = linear, coefficients[2 * d + 1] = quadratic;
    bias += quadratic * offset * offset;
    squares += linear * linear + quadratic * quadratic;
  }
  const double steps = kIntegerNorm / std::sqrt(squares);
  std::int32_t* pair = &screen.pairs[k / kTileRows * kTileRows * width + k % kTileRows];
  Index length = 0;
  for (Index d = 0; d < width; ++d, pair += kTileRows) {
    const int low = std::lrint(coefficients[2 * d] * steps);
    const int high = std::lrint(coefficients[2 * d + 1] * steps);
    *pair = high << 16 | (low & 0xffff);
    length += std::abs(low) + std::abs(high);
  }
  screen.unit[k] = 1 / steps;
  screen.bias[k] = std::max(bias, kNever);
  // Each integer is off by at most 1/2, against the other vector's L1 norm. The descriptor's is at
  // most sqrt(2 width) times its length. The last factor covers float32's own rounding.
  screen.slack[k] = 0.5 * (length + std::sqrt(2.0 * width) * kIntegerNorm) * 1.02;
}

}  // namespace

Mixture::Mixture(std::span<const double> weights, Matrix<const double> means,
                 Matrix<const double> variances)
    : components_(means.rows),
      width_(means.cols),
      stride_(round_up(width_, kLanes)),
      weights_(weights.begin(), weights.end()),
      peaks_(components_),
      rows_(2 * components_ * stride_) {
  require(components_ > 0 && width_ > 0 && std::ssize(weights) == components_ &&
              variances.rows == components_ && variances.cols == width_,
          "the mixture's weights, means and variances do not fit together");
  const Index padded = round_up(components_, kTileRows);
  screen_.centre.resize(stride_);
  screen_.inverse_spread.resize(stride_);
  screen_.pairs.resize(padded * width_);
  screen_.unit.resize(padded);
  screen_.bias.resize(padded, kNever);
  screen_.slack.resize(padded);
  standardize(weights, means, variances, screen_);

  std::fill_n(rows_.data(), 2 * components_ * stride_, 0.0f);
  std::vector<double> coefficients(2 * width_);
  for (Index k = 0; k < components_; ++k) {
    float* row = &rows_[2 * k * stride_];
    for (Index d = 0; d < width_; ++d) {
      row[d] = means[k][d];
      row[stride_ + d] = 1 / std::sqrt(variances[k][d]);
    }
    const double volume =
        width_ * std::log(2 * std::numbers::pi) + sum_of_logs(variances[k], width_);
    peaks_[k] = std::max(std::log(weights[k]) - 0.5 * volume, kNever);
    quantize(k, means[k], variances[k], width_, peaks_[k], coefficients, screen_);
  }
}

}  // namespace pinfast
