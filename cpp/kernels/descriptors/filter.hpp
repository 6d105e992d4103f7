// One-dimensional filters that are evaluated only at chosen positions.
//
// Filtering down the columns of an image is a weighted sum of rows, which vectorises by itself.
// To filter along rows, a band is first transposed, so that the same weighted sum serves again.
#pragma once

#include <span>
#include <vector>

#include "kernels/core/simd.hpp"

namespace pinfast {

// Output i is the sum over j < width of of(i)[j] * input[first[i] + j]. Each output's weights sum
// to 1, and the input's end values stand in for whatever lies beyond it.
struct Taps {
  Index width = 0;
  std::vector<Index> first;
  std::vector<float> weights;

  Index size() const { return std::ssize(first); }
  const float* of(Index output) const { return &weights[output * width]; }
};

// Input j covers [j, j + 1), and `centres` are in that coordinate.
Taps triangle_taps(std::span<const double> centres, double radius, Index input_size);
Taps box_taps(std::span<const double> centres, double radius, Index input_size);

// sums[v] = the sum over j < count of weights[j] * the vector at from + j * stride + v * kLanes.
template <int N>
PINFAST_INLINE void weighted_sums(const float* from, Index stride, const float* weights,
                                  Index count, simd::Floats (&sums)[N]) {
  using namespace simd;
  unroll<N>([&](auto v) { sums[v] = weights[0] * load(from + v * kLanes); });
  for (Index j = 1; j < count; ++j) {
    from += stride;
    unroll<N>([&](auto v) { sums[v] += weights[j] * load(from + v * kLanes); });
  }
}

}  // namespace pinfast
