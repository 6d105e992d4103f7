// L1-normalised rows as integers in units of 2^-30. Integer sums are exact in any order, so nothing
// cancels, equal rows lie at exactly 0, and loops are free to follow the shape and the thread
// count. Sums wrap modulo 2^32, which a distance, at most about 2^31, survives.
#pragma once

#include <cmath>

#include "kernels/core/simd.hpp"

namespace pinfast::fixed_point {

using simd::Floats, simd::Ints, simd::kLanes;
using Sums = std::uint32_t __attribute__((vector_size(sizeof(Ints))));

inline constexpr float kUnit = 0x1p30f;

// kUnit / |row|_1, as two factors because it may lie outside the range of a float.
struct Scale {
  float coarse = 0, fine = 0;

  // A row of zeros has no direction and lies at 2 from everything.
  float least_distance() const { return fine == 0 ? 2 : 0; }
};

template <int Run, typename Vector>
PINFAST_INLINE auto sum_lanes(Vector lanes) {
  lanes += simd::shuffle(lanes, lanes, [](int i) { return i ^ Run; });
  if constexpr (Run > 1) return sum_lanes<Run / 2>(lanes);
  return lanes[0];
}

PINFAST_INLINE std::uint32_t total(Sums lanes) { return sum_lanes<kLanes / 2>(lanes); }

template <typename T>
PINFAST_INLINE Scale scale_of(const T* row, Index size, const char* complaint) {
  simd::Doubles low{}, high{};
  for (Index i = 0; i < size; i += kLanes) {
    const Floats values = simd::abs(simd::load_first(row + i, size - i));
    low += simd::widen<0>(values);
    high += simd::widen<1>(values);
  }
  const double norm = sum_lanes<kLanes / 4>(low + high);
  require(std::isfinite(norm), complaint);
  if (norm == 0) return {};
  if (norm < 0x1p-60) return {0x1p90f, static_cast<float>(kUnit * 0x1p-90 / norm)};
  return {1, static_cast<float>(kUnit / norm)};
}

// Offsets in (-1/2, 1/2) for the columns from `first` on, added before rounding. Without them the
// errors of a row's many equal values would add up. All rows share them, so they keep order and 0.
PINFAST_INLINE Floats dither(Index first) {
  constexpr std::uint32_t kGoldenRatio = 0x9e3779b9;
  Sums phases{};
  simd::unroll<kLanes>([&](auto lane) { phases[int{lane}] = lane * kGoldenRatio; });
  phases += static_cast<std::uint32_t>(first) * kGoldenRatio;
  return simd::to_floats(Ints(phases) >> 16 | 1) * 0x1p-16f;
}

// The vector at `column` of a row of `size` values, with zeros past its end.
template <typename T>
PINFAST_INLINE Ints quantize(const T* row, Index size, Scale scale, Index column) {
  const Floats values = simd::load_first(row + column, size - column);
  return simd::nearest(values * scale.coarse * scale.fine + dither(column));
}

// factor * d for sums of absolute differences. Adding 0 turns -0 into 0.
PINFAST_INLINE Floats to_distances(Sums units, Floats least, float factor) {
  const Floats distances = simd::to_floats(Ints(units >> 1)) * (2 / kUnit);
  return simd::max(simd::min(distances, simd::splat(2.0f)), least) * factor + 0.0f;
}

}  // namespace pinfast::fixed_point
