// A mixture rounded to bytes, which tells quickly which few components matter to a descriptor.
//
// With z = (x - centre) / spread, the logit log(w N(x)) of a component is bias + p . (z, z^2).
// Scaling each p and each (z, z^2) to bytes makes all the logits one integer matrix product. Only
// the differences between a descriptor's logits matter, so every p loses that of an average
// component. What is left is smaller, and gets finer steps.
//
// A dither is added before rounding, and its share of the product is subtracted afterwards. The
// rounding errors are then uniform on (-1/2, 1/2) and unrelated to the values, even where those are
// equal or tiny. So a product of byte vectors a and b errs with variance (|a|^2 + |b|^2) / 12.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "kernels/core/types.hpp"

namespace pinfast {

class Mixture;

struct Screen {
  // A descriptor's bytes are unsigned, and this one stands for z = 0.
  static constexpr float kZero = 128;

  Screen() = default;
  Screen(const Mixture& mixture, std::span<const double> weights, Matrix<const double> means,
         Matrix<const double> variances);

  // By dimension, padded like the mixture's rows.
  std::vector<float> centre, inverse_spread;
  struct Dither {
    std::vector<float> linear, quadratic;  // on the terms of z and of z^2
  } descriptor_dither, component_dither;
  // The greatest length of the bytes of all even dimensions, and of all odd ones.
  float half_length = 0;

  struct Component {
    // Its sums begin here, which undoes kZero and the descriptors' dither, and adds the slack.
    std::int32_t start;
    float unit;  // the value of one step of its bytes
    float bias;
    float doubt;  // from the lower bound of a product to the upper one: twice the slack
  };
  std::vector<Component> components;  // padded to whole tiles
  // The bytes of (z_d, z_d^2), as [component][dimension] with the mixture's stride.
  std::vector<std::uint16_t> coefficients;
};

}  // namespace pinfast
