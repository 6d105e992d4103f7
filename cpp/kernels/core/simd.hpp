// The vector types of the instruction set being compiled for, over compiler vector extensions.
// Arithmetic, comparisons, `mask ? a : b` and `v[lane]` are built in. Only core/ has intrinsics.
#pragma once

#include <cstdint>
#include <cstring>
#include <utility>

#if defined(__x86_64__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#include "kernels/core/types.hpp"

#define PINFAST_INLINE [[gnu::always_inline]] inline

namespace pinfast::simd {

#if defined(__AVX512F__)
inline constexpr int kLanes = 16, kRegisters = 32;
#elif defined(__AVX2__)
inline constexpr int kLanes = 8, kRegisters = 16;
#elif defined(__aarch64__)
inline constexpr int kLanes = 4, kRegisters = 32;
#else
inline constexpr int kLanes = 4, kRegisters = 16;
#endif

using Floats = float __attribute__((vector_size(4 * kLanes)));
using Ints = std::int32_t __attribute__((vector_size(4 * kLanes)));
using Doubles = double __attribute__((vector_size(4 * kLanes)));  // kLanes / 2 of them

// Calls body(i) for each i in [0, N) with i a compile-time constant, which keeps arrays of vectors
// in registers.
template <int N, typename Body>
PINFAST_INLINE void unroll(Body&& body) {
  [&]<int... I>(std::integer_sequence<int, I...>) __attribute__((always_inline)) {
    (body(std::integral_constant<int, I>{}), ...);
  }(std::make_integer_sequence<int, N>{});
}

// Loads and stores need no alignment.
template <typename Vector = Floats, typename T>
PINFAST_INLINE Vector load(const T* from) {
  typedef Vector Unaligned __attribute__((aligned(1), may_alias));
  return *reinterpret_cast<const Unaligned*>(from);
}

template <typename Vector, typename T>
PINFAST_INLINE void store(T* to, Vector value) {
  typedef Vector Unaligned __attribute__((aligned(alignof(T))));
  *reinterpret_cast<Unaligned*>(to) = value;
}

// Half a vector from each of two places.
PINFAST_INLINE Floats load_halves(const float* low, const float* high) {
#if defined(__AVX512F__)
  return _mm512_insertf32x8(_mm512_castps256_ps512(_mm256_loadu_ps(low)), _mm256_loadu_ps(high), 1);
#else
  Floats value;
  unroll<kLanes>([&](auto i) { value[int{i}] = (i < kLanes / 2 ? low : high)[i % (kLanes / 2)]; });
  return value;
#endif
}

// The first `count` lanes, the others being zero. Any count of at least 0 is allowed.
PINFAST_INLINE Floats load_first(const float* from, Index count) {
  if (count >= kLanes) return load(from);
#if defined(__AVX512F__)
  return _mm512_maskz_loadu_ps((1u << count) - 1, from);
#elif defined(__AVX2__)
  return _mm256_maskload_ps(from, __m256i(Ints{0, 1, 2, 3, 4, 5, 6, 7} < std::int32_t(count)));
#else
  Floats value{};
  std::memcpy(&value, from, sizeof(float) * count);
  return value;
#endif
}

PINFAST_INLINE void store_first(float* to, Floats value, Index count) {
  if (count >= kLanes) return store(to, value);
#if defined(__AVX512F__)
  _mm512_mask_storeu_ps(to, (1u << count) - 1, value);
#else
  // AVX2 has a masked store too, but AMD's takes dozens of cycles.
  unroll<kLanes - 1>([&](auto lane) {
    if (lane < count) to[lane] = value[int{lane}];
  });
#endif
}

// Stores lanes [First, First + Count), for Count a power of two.
template <int First, int Count>
PINFAST_INLINE void store_lanes(float* to, Floats value) {
  [&]<int... I>(std::integer_sequence<int, I...>) __attribute__((always_inline)) {
    store(to, __builtin_shufflevector(value, value, (First + I)...));
  }(std::make_integer_sequence<int, Count>{});
}

PINFAST_INLINE Floats splat(float value) { return value - Floats{}; }
PINFAST_INLINE Ints splat(std::int32_t value) { return value - Ints{}; }
PINFAST_INLINE Floats to_floats(Ints value) { return __builtin_convertvector(value, Floats); }
PINFAST_INLINE Ints truncate(Floats value) { return __builtin_convertvector(value, Ints); }
PINFAST_INLINE Floats abs(Floats value) { return Floats(Ints(value) & 0x7fffffff); }

#if defined(__AVX512F__)
#define PINFAST_X86(operation) _mm512_##operation
#elif defined(__AVX2__)
#define PINFAST_X86(operation) _mm256_##operation
#elif defined(__x86_64__)
#define PINFAST_X86(operation) _mm_##operation
#endif

#if defined(PINFAST_X86)
using Native = decltype(PINFAST_X86(set1_epi32)(0));
PINFAST_INLINE Floats min(Floats a, Floats b) { return PINFAST_X86(min_ps)(a, b); }
PINFAST_INLINE Floats max(Floats a, Floats b) { return PINFAST_X86(max_ps)(a, b); }
PINFAST_INLINE Floats sqrt(Floats value) { return PINFAST_X86(sqrt_ps)(value); }
PINFAST_INLINE Ints nearest(Floats value) { return Ints(PINFAST_X86(cvtps_epi32)(value)); }
#elif defined(__aarch64__)
PINFAST_INLINE Floats min(Floats a, Floats b) { return vminnmq_f32(a, b); }
PINFAST_INLINE Floats max(Floats a, Floats b) { return vmaxnmq_f32(a, b); }
PINFAST_INLINE Floats sqrt(Floats value) { return vsqrtq_f32(value); }
PINFAST_INLINE Ints nearest(Floats value) { return vcvtnq_s32_f32(value); }
#else
#error "pinfast needs an x86-64 or a 64-bit Arm processor"
#endif

// The first (Second = 0) or the second (1) half of the lanes, as doubles.
template <int Second>
PINFAST_INLINE Doubles widen(Floats value) {
#if defined(__AVX512F__)
  return _mm512_cvtps_pd(_mm512_extractf32x8_ps(value, Second));
#elif defined(__AVX2__)
  return _mm256_cvtps_pd(_mm256_extractf128_ps(value, Second));
#else
  return Doubles{value[2 * Second], value[2 * Second + 1]};
#endif
}

// Each lane of a and b holds two int16 values: sum + a.low * b.low + a.high * b.high.
PINFAST_INLINE Ints dot_pairs(Ints sum, Ints a, Ints b) {
#if defined(__AVX512VNNI__)
  // Through the intrinsic, GCC 12 copies the accumulator to another register at every step.
  asm("vpdpwssd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
  return sum;
#elif defined(PINFAST_X86)
  return sum + Ints(PINFAST_X86(madd_epi16)(Native(a), Native(b)));
#else
  const int16x8_t x = vreinterpretq_s16_s32(a), y = vreinterpretq_s16_s32(b);
  return sum + Ints(vpaddq_s32(vmull_s16(vget_low_s16(x), vget_low_s16(y)), vmull_high_s16(x, y)));
#endif
}

using Halves = std::uint16_t __attribute__((vector_size(2 * kLanes)));  // bits of float16 values

PINFAST_INLINE Floats widen(Halves value) {
#if defined(__AVX512F__)
  return _mm512_cvtph_ps(__m256i(value));
#elif defined(__AVX2__)
  return _mm256_cvtph_ps(__m128i(value));
#elif defined(__aarch64__)
  return vcvt_f32_f16(vreinterpret_f16_u16(value));
#else
  const Ints bits = __builtin_convertvector(value, Ints), size = bits & 0x7fff;
  const Ints normal = (size << 13) + (size >= 0x7c00 ? splat(224 << 23) : splat(112 << 23));
  return Floats((size < 0x400 ? Ints(to_floats(size) * 0x1p-24f) : normal) | (bits ^ size) << 16);
#endif
}

// Rounds to the nearest float16, ties to even.
PINFAST_INLINE Halves narrow(Floats value) {
#if defined(__AVX2__)
  return Halves(PINFAST_X86(cvtps_ph)(value, _MM_FROUND_TO_NEAREST_INT));
#elif defined(__aarch64__)
  return vreinterpret_u16_f16(vcvt_f16_f32(value));
#else
  const Floats size = min(abs(value), splat(65536.0f));
  const Ints normal = (Ints(size) - (112 << 23) + 0xfff + (Ints(size) >> 13 & 1)) >> 13;
  const Ints bits = size < 0x1p-14f ? nearest(size * 0x1p24f) : normal;
  const Ints sign = Ints(value) >> 16 & 0x8000;
  return __builtin_convertvector((value == value ? bits : splat(0x7e00)) | sign, Halves);
#endif
}

// Like load_first for floats, from the bits of float16 values.
PINFAST_INLINE Floats load_first(const std::uint16_t* from, Index count) {
  if (count >= kLanes) return widen(load<Halves>(from));
  Halves value{};
  std::memcpy(&value, from, sizeof(*from) * count);
  return widen(value);
}

// Bit i says whether a[i] >= b[i].
PINFAST_INLINE std::uint32_t bits_at_least(Floats a, Floats b) {
#if defined(__AVX512F__)
  return _mm512_cmp_ps_mask(a, b, _CMP_GE_OQ);
#elif defined(PINFAST_X86)
  return PINFAST_X86(movemask_ps)(Floats(a >= b));
#else
  return vaddvq_s32((a >= b) & Ints{1, 2, 4, 8});
#endif
}

// The vector whose lane i is lane pick(i) of a followed by b.
template <typename Vector, typename Pick>
PINFAST_INLINE Vector shuffle(Vector a, Vector b, Pick) {
  return [&]<int... I>(std::integer_sequence<int, I...>) __attribute__((always_inline)) {
    return __builtin_shufflevector(a, b, Pick{}(I)...);
  }(std::make_integer_sequence<int, sizeof(Vector) / sizeof(a[0])>{});
}

// Of each pair of neighbouring runs of `Run` lanes, the first (Second = 0) or the second (1):
// a's run, then b's.
template <int Run, int Second>
PINFAST_INLINE Floats zip_runs(Floats a, Floats b) {
  return shuffle(a, b, [](int i) { return (i & Run ? kLanes + i - Run : i) + Second * Run; });
}

// Swaps rows and columns of a square of vectors.
template <int Run = kLanes / 2>
PINFAST_INLINE void transpose(Floats (&rows)[kLanes]) {
  unroll<kLanes>([&](auto i) __attribute__((always_inline)) {
    if constexpr ((i & Run) == 0) {
      const Floats a = rows[i], b = rows[i + Run];
      rows[i] = zip_runs<Run, 0>(a, b);
      rows[i + Run] = zip_runs<Run, 1>(a, b);
    }
  });
  if constexpr (Run > 1) transpose<Run / 2>(rows);
}

// Lane i of the result is the sum of vectors[i % N], for N a power of two up to kLanes. The
// vectors are overwritten.
template <int N, int Run = 1>
PINFAST_INLINE Floats sum_each(Floats (&vectors)[N]) {
  unroll<N>([&](auto i) __attribute__((always_inline)) {
    if constexpr (i % (2 * Run) == 0) {
      const Floats a = vectors[i], b = vectors[(i + Run) % N];
      vectors[i] = zip_runs<Run, 0>(a, b) + zip_runs<Run, 1>(a, b);
    }
  });
  if constexpr (2 * Run < kLanes) return sum_each<N, 2 * Run>(vectors);
  return vectors[0];
}

PINFAST_INLINE float sum(Floats value) {
  Floats one[1] = {value};
  return sum_each(one)[0];
}

// The largest lane.
template <int Run = kLanes / 2>
PINFAST_INLINE float largest(Floats value) {
  value = max(value, shuffle(value, value, [](int i) { return i ^ Run; }));
  if constexpr (Run > 1) return largest<Run / 2>(value);
  return value[0];
}

// exp(x) for x <= 0, within 2e-7 of it; arguments under -80 count as -80, which avoids denormals.
// x = n ln 2 + r with |r| <= ln 2 / 2, and exp(r) is its Taylor series.
PINFAST_INLINE Floats exp_nonpositive(Floats x) {
  x = max(x, splat(-80.0f));
  const Ints n = nearest(x * 1.44269504f);
  const Floats r = x - to_floats(n) * 0.693359375f + to_floats(n) * 2.12194440e-4f;
  Floats series = splat(1.0f / 720);
  for (const float term : {1.0f / 120, 1.0f / 24, 1.0f / 6, 0.5f, 1.0f, 1.0f}) {
    series = series * r + term;
  }
  return series * Floats((n + 127) << 23);
}

}  // namespace pinfast::simd
