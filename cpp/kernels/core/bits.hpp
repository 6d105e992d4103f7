// Selecting by bit masks, without a branch per bit.
#pragma once

#include <bit>
#include <span>

#include "kernels/core/simd.hpp"

namespace pinfast::simd {

// For each byte, the places of its set bits and their number.
struct SetBits {
  using Places = std::uint16_t __attribute__((vector_size(16)));

  alignas(Places) std::uint16_t places[256][8] = {};
  std::uint8_t counts[256] = {};

  constexpr SetBits() {
    for (int byte = 0; byte < 256; ++byte) {
      for (int bit = 0; bit < 8; ++bit) {
        if (byte >> bit & 1) places[byte][counts[byte]++] = bit;
      }
    }
  }
};
inline constexpr SetBits kSetBits;

// Of one bit per lane. SSE2 has no instruction for this.
PINFAST_INLINE int count_bits(std::uint32_t bits) {
  return kLanes <= 8 ? kSetBits.counts[bits] : std::popcount(bits);
}

// Moves the lanes whose bits are set to the front, in order. The other lanes mean nothing.
PINFAST_INLINE Floats compress(Floats value, std::uint32_t bits) {
#if defined(__AVX512F__)
  return _mm512_mask_compress_ps(value, bits, value);
#elif defined(__AVX2__)
  const __m256i places = _mm256_cvtepu16_epi32(load<__m128i>(kSetBits.places[bits]));
  return _mm256_permutevar8x32_ps(value, places);
#else
  const std::uint16_t* places = kSetBits.places[bits];
  return Floats{value[places[0]], value[places[1]], value[places[2]], value[places[3]]};
#endif
}

// Writes the places of the set bits, ascending, and returns the end. The 8 entries past it may be
// overwritten. The words must be whole vectors, and at most 64.
PINFAST_INLINE std::uint16_t* list_set_bits(std::span<const std::uint32_t> words,
                                            std::uint16_t* out) {
  std::uint64_t filled = 0;  // one bit per word that is not zero
  for (Index i = 0; i < std::ssize(words); i += kLanes) {
    filled |= std::uint64_t{bits_at_least(abs(to_floats(load<Ints>(&words[i]))), splat(1.0f))} << i;
  }
  for (; filled; filled &= filled - 1) {
    const int word = std::countr_zero(filled);
    const auto* bytes = reinterpret_cast<const std::uint8_t*>(&words[word]);
    const auto first = SetBits::Places{} + std::uint16_t(32 * word);
    unroll<4>([&](auto i) {
      const std::uint8_t byte = bytes[i];
      store(out, load<SetBits::Places>(kSetBits.places[byte]) + first + std::uint16_t(8 * i));
      out += kSetBits.counts[byte];
    });
  }
  return out;
}

}  // namespace pinfast::simd
