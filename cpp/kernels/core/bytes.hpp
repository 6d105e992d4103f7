// Dot products of bytes, at four times the speed of float32.
//
// A lane holds four bytes, as two halves of two. Without VNNI, each half has a 16-bit sum of its
// own. That sum may wrap on the way, but must end within the range of int16.
#pragma once

#include "kernels/core/simd.hpp"

namespace pinfast::simd {

using Shorts = std::int16_t __attribute__((vector_size(sizeof(Ints))));
using UnsignedShorts = std::uint16_t __attribute__((vector_size(sizeof(Ints))));

#if defined(__AVX512VNNI__)
inline constexpr bool kShortSums = false;
#else
inline constexpr bool kShortSums = true;
#endif
using ByteSums = std::conditional_t<kShortSums, UnsignedShorts, Ints>;

// The low 16 bits of each lane get its two values, rounded to bytes.
PINFAST_INLINE Ints pack_bytes(Floats low, Floats high) {
  return (nearest(high) << 8 & 0xff00) | (nearest(low) & 0xff);
}

// Lane i gets the bytes 3 i to 3 i + 2 as its lowest three. A whole vector is read.
PINFAST_INLINE Ints load_triples(const std::uint8_t* from) {
#if defined(__AVX2__)
  // Bytes move only within runs of 16, so each run first gets the three lanes that hold its own.
  using Bytes = std::uint8_t __attribute__((vector_size(sizeof(Ints))));
  const auto runs = Bytes(shuffle(load<Ints>(from), Ints{}, [](int i) { return i - i / 4; }));
  return Ints(shuffle(runs, runs, [](int i) { return i - i % 16 / 4; }));
#else
  const auto lane = [&](int i) { return load<std::int32_t>(from + 3 * i); };
  return Ints{lane(0), lane(1), lane(2), lane(3)};
#endif
}

// A lane of sums, from what its two halves begin with.
template <typename Lane>
PINFAST_INLINE Lane starting_sums(Lane low, Lane high) {
  return kShortSums ? high << 16 | (low & 0xffff) : low + high;
}

// Adds the products of a's unsigned bytes and b's signed ones. The magnitudes in one half of b must
// not add up to more than 128, or AVX2 would saturate.
PINFAST_INLINE ByteSums dot_bytes(ByteSums sums, Ints a, Ints b) {
#if defined(__AVX512VNNI__)
  asm("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(a), "v"(b));  // see dot_pairs
  return sums;
#elif defined(__AVX2__)
  return sums + ByteSums(PINFAST_X86(maddubs_epi16)(Native(a), Native(b)));
#else
  const auto x = UnsignedShorts(a), y = UnsignedShorts(b);
  return sums + (x & 0xff) * ByteSums(Shorts(y << 8) >> 8) + (x >> 8) * ByteSums(Shorts(y) >> 8);
#endif
}

// Each lane's whole dot product.
PINFAST_INLINE Ints finish_sums(ByteSums sums) {
  return kShortSums ? dot_pairs(Ints{}, Ints(sums), splat(0x10001)) : Ints(sums);
}

}  // namespace pinfast::simd
