// Register tiles: how many vectors a kernel works on at once, and the loop over them.
#pragma once

#include "kernels/core/simd.hpp"

namespace pinfast::simd {

// A product keeps kTileRows x kTileVectors sums in registers, three quarters of those there are.
inline constexpr int kTileRows = 6;
inline constexpr int kTileVectors = kRegisters / 8;

// The operand of dot_pairs: each lane's two values, rounded to int16.
PINFAST_INLINE Ints pack_pairs(Floats low, Floats high) {
  return nearest(high) << 16 | (nearest(low) & 0xffff);
}

// Calls body(first, count) for each vector of `size` floats; only the last count is not a constant.
template <typename Body>
PINFAST_INLINE void for_each_vector(Index size, Body&& body) {
  Index first = 0;
  for (; first + kLanes <= size; first += kLanes) {
    body(first, std::integral_constant<Index, kLanes>{});
  }
  if (first < size) body(first, size - first);
}

// Covers `width` floats with calls body(first float, vectors), where `vectors` is a compile-time
// constant: Most for whole tiles, and smaller for the remainder. The last vector may overhang.
template <int Most, typename Body>
PINFAST_INLINE void for_each_tile(Index width, Body&& body) {
  Index first = 0;
  for (; first + (Most - 1) * kLanes < width; first += Most * kLanes) {
    body(first, std::integral_constant<int, Most>{});
  }
  unroll<Most - 1>([&](auto fewer) __attribute__((always_inline)) {
    if (first < width && ceil_div(width - first, kLanes) == fewer + 1) {
      body(first, std::integral_constant<int, fewer + 1>{});
    }
  });
}

// Writes the square whose row i is row(i) with rows and columns swapped.
template <typename Row>
PINFAST_INLINE void store_transposed(float* to, Index stride, Row&& row) {
  Floats square[kLanes];
  unroll<kLanes>([&](auto i) __attribute__((always_inline)) { square[i] = row(i); });
  transpose(square);
  unroll<kLanes>([&](auto i) { store(to + i * stride, square[i]); });
}

}  // namespace pinfast::simd
