// One channel of a small image, and the separable blur that Itti-Koch saliency is built from.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <numeric>
#include <span>
#include <utility>
#include <vector>

#include "kernels/core/simd.hpp"

namespace pinfast {

struct Plane {
  Index rows, cols;
  std::vector<float> values = std::vector<float>(rows * cols);

  float* operator[](Index row) { return values.data() + row * cols; }
  const float* operator[](Index row) const { return values.data() + row * cols; }
  void add(const Plane& other, float weight = 1) {
    for (Index i = 0; i < rows * cols; ++i) values[i] += weight * other.values[i];
  }
};

// The lowest and the highest value of a non-negative plane. Such floats order as their bits do,
// and compilers vectorise the extremes of integers.
inline std::pair<float, float> range_of(const Plane& plane) {
  std::int32_t low = INT32_MAX, high = 0;
  for (const float value : plane.values) {
    low = std::min(low, std::bit_cast<std::int32_t>(value));
    high = std::max(high, std::bit_cast<std::int32_t>(value));
  }
  return {std::bit_cast<float>(low), std::bit_cast<float>(high)};
}

// out[i] = the sum over k of taps[k] * in[i + k * stride]
inline void correlate(const float* in, Index stride, std::span<const float> taps, float* out,
                      Index size) {
  constexpr int kChains = 4;  // each sum waits for its own last addition
  Index i = 0;
  for (; i + kChains * simd::kLanes <= size; i += kChains * simd::kLanes) {
    simd::Floats sums[kChains] = {};
    for (Index k = 0; k < std::ssize(taps); ++k) {
      const float* from = in + i + k * stride;
      simd::unroll<kChains>(
          [&](auto c) { sums[c] += taps[k] * simd::load(from + c * simd::kLanes); });
    }
    simd::unroll<kChains>([&](auto c) { simd::store(out + i + c * simd::kLanes, sums[c]); });
  }
  for (; i < size; i += simd::kLanes) {
    simd::Floats sum{};
    for (Index k = 0; k < std::ssize(taps); ++k) {
      sum += taps[k] * simd::load_first(in + i + k * stride, size - i);
    }
    simd::store_first(out + i, sum, size - i);
  }
}

// A separable filter for planes of one size, which keeps every Step-th row and column. Where taps
// fall outside, the others are scaled up to the same gain.
template <Index Step>
class Blur {
 public:
  Blur(std::vector<float> taps, float gain, Index rows, Index cols)
      : taps_(std::move(taps)),
        reach_((std::ssize(taps_) - 1) / 2),
        down_(scales(gain, rows)),
        across_(scales(gain, cols)) {}

  Plane operator()(const Plane& in) const {
    Plane out{std::ssize(down_), std::ssize(across_)};
    const Index width = round_up(in.cols, simd::kLanes);
    std::vector<float> padded(width + taps_.size()), line(width);
    for (Index y = 0; y < out.rows; ++y) {
      const float* top = in[std::max<Index>(0, y * Step - reach_)];
      correlate(top, in.cols, taps_inside(y, in.rows), &padded[reach_], in.cols);
      correlate(padded.data(), 1, taps_, line.data(), width);
      for (Index x = 0; x < out.cols; ++x) out[y][x] = line[x * Step] * down_[y] * across_[x];
    }
    return out;
  }

 private:
  std::span<const float> taps_inside(Index output, Index size) const {
    const Index start = output * Step - reach_;
    return {taps_.data() + std::max<Index>(0, -start),
            taps_.data() + std::min<Index>(std::ssize(taps_), size - start)};
  }

  std::vector<float> scales(float gain, Index size) const {
    std::vector<float> result(ceil_div(size, Step));
    for (Index i = 0; i < std::ssize(result); ++i) {
      const auto inside = taps_inside(i, size);
      result[i] = gain / std::accumulate(inside.begin(), inside.end(), 0.0f);
    }
    return result;
  }

  std::vector<float> taps_;
  Index reach_;
  std::vector<float> down_, across_;
};

}  // namespace pinfast
