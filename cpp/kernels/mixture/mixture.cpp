#include "kernels/mixture/mixture.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "kernels/core/tiles.hpp"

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

// The coefficients of component k: z_d has offset / variance and z_d^2 has -1 / (2 variance), both
// in standardised units. `linear` and `quadratic` are scratch rows.
void quantize(const Mixture& mixture, Index k, float* linear, float* quadratic, Screen& screen) {
  const Index width = mixture.width();
  Floats distance{}, largest{};
  for (Index d = 0; d < width; d += kLanes) {
    const Floats inverse_deviation = load(mixture.inverse_deviation(k) + d);
    const Floats offset = (load(mixture.mean(k) + d) - load(&screen.centre[d])) * inverse_deviation;
    const Floats sharpness = inverse_deviation / load(&screen.inverse_spread[d]);
    store(linear + d, offset * sharpness);
    store(quadratic + d, -0.5f * sharpness * sharpness);
    distance += offset * offset;
    largest = max(largest, max(abs(offset * sharpness), sharpness * sharpness));
  }
  // Squares are taken after a first scaling, since the coefficients may span float32's range.
  const float rough = 1 / sum(largest);
  Floats squares{};
  for (Index d = 0; d < width; d += kLanes) {
    const Floats a = load(linear + d) * rough, b = load(quadratic + d) * rough;
    squares += a * a + b * b;
  }
  const float steps = kIntegerNorm * rough / std::sqrt(sum(squares));
  std::int32_t* pairs = &screen.pairs[k / kTileRows * kTileRows * width + k % kTileRows];
  Floats length{};
  for (Index d = 0; d < width; d += kLanes) {
    const Floats a = load(linear + d) * steps, b = load(quadratic + d) * steps;
    const Ints packed = pack_pairs(a, b);
    for (Index i = 0; i < std::min<Index>(kLanes, width - d); ++i)
      pairs[(d + i) * kTileRows] = packed[i];
    length += abs(a) + abs(b);
  }
  screen.unit[k] = 1 / steps;
  screen.bias[k] = std::max<double>(mixture.peak(k) - 0.5 * sum(distance), kNever);
  // Each integer is off by at most 1/2, against the other vector's L1 norm. The descriptor's is at
  // most sqrt(2 width) times its length. The last factor covers float32's own rounding.
  screen.slack[k] = 0.5 * (sum(length) + std::sqrt(2.0 * width) * kIntegerNorm) * 1.05;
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
  screen_.inverse_spread.resize(stride_, 1.0f);
  screen_.pairs.resize(padded * width_);
  screen_.unit.resize(padded);
  screen_.bias.resize(padded, kNever);
  screen_.slack.resize(padded);
  standardize(weights, means, variances, screen_);

  std::fill_n(rows_.data(), 2 * components_ * stride_, 0.0f);
  std::vector<float> coefficients(2 * stride_);
  for (Index k = 0; k < components_; ++k) {
    float* row = &rows_[2 * k * stride_];
    for (Index d = 0; d < width_; ++d) {
      row[d] = means[k][d];
      row[stride_ + d] = 1 / std::sqrt(float(variances[k][d]));
    }
    const double volume =
        width_ * std::log(2 * std::numbers::pi) + sum_of_logs(variances[k], width_);
    peaks_[k] = std::max(std::log(weights[k]) - 0.5 * volume, kNever);
    quantize(*this, k, &coefficients[0], &coefficients[stride_], screen_);
  }
}

}  // namespace pinfast
