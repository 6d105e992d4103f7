// A Gaussian mixture with diagonal covariances, laid out for assigning descriptors to it.
#pragma once

#include <span>
#include <vector>

#include "kernels/core/types.hpp"

namespace pinfast {

// With z = (x - centre) / spread, the logit log(w N(x)) of a component is bias + p . (z, z^2).
// Holding p and (z, z^2) as int16 vectors of length kIntegerNorm makes all the logits one integer
// matrix product, at twice the speed of float32 and with a known bound on its error.
inline constexpr float kIntegerNorm = 32000;

struct Screen {
  std::vector<float> centre, inverse_spread;  // padded like the mixture's rows
  // Pairs of int16 for (z_d, z_d^2), as [tile of components][dimension][component in the tile].
  std::vector<std::int32_t> pairs;
  // By component: the value of one step of its integers, its bias, and how far rounding can move
  // its integer product with any descriptor.
  std::vector<float> unit, bias, slack;
};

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
