// A Gaussian mixture with diagonal covariances, laid out for assigning descriptors to it.
#pragma once

#include <span>
#include <vector>

#include "kernels/mixture/screen.hpp"

namespace pinfast {

// A logit that no descriptor can reach, yet finite in float32.
inline constexpr float kNever = -1e37f;

class Mixture {
 public:
  Mixture(std::span<const double> weights, Matrix<const double> means,
          Matrix<const double> variances);

  Index components() const { return components_; }
  Index width() const { return width_; }
  Index stride() const { return stride_; }  // the width in whole vectors; rows are zero-padded

  float weight(Index k) const { return weights_[k]; }
  const float* mean(Index k) const { return &rows_[2 * k * stride_]; }
  const float* inverse_deviation(Index k) const { return mean(k) + stride_; }
  // The logit at the component's own mean.
  float peak(Index k) const { return peaks_[k]; }
  const Screen& screen() const { return screen_; }

 private:
  Index components_, width_, stride_;
  std::vector<float> weights_, peaks_;
  Buffer<float> rows_;
  Screen screen_;
};

}  // namespace pinfast
