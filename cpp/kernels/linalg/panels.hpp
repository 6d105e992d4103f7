// Matrix products in 16-bit integers, which run at twice the speed of float32.
//
// Each run of up to 1,024 values is rounded to integers whose norm is 32,700. By Cauchy-Schwarz no
// sum then leaves int32, and the rounding, 3e-4 of a typical value, is about that of float16.
#pragma once

#include <algorithm>
#include <cmath>

#include "kernels/core/tiles.hpp"

namespace pinfast::panels {

using namespace simd;

inline constexpr Index kPanel = 1024;
inline constexpr float kNorm = 32700;
inline constexpr int kDown = std::min(kRegisters / 4, kLanes);
inline constexpr int kAcross = kRegisters == 32 ? 3 : 2;
inline constexpr Index kTileCols = kAcross * kLanes;

// A panel of all rows as int16, in strips of kLanes rows. A strip is a run of vectors, each of
// which holds two columns of all its rows.
struct Panel {
  explicit Panel(Index rows)
      : padded(round_up(rows, kTileCols)), pairs(padded * kPanel / 2), units(padded) {}

  void set_width(Index columns) { depth = round_up(columns, 2 * kLanes) / 2; }

  Index padded;  // rows
  Buffer<std::int32_t> pairs;
  Buffer<float> units;  // per row, the value of one integer step
  Index depth = 0;      // vectors in a strip

  std::int32_t* at(Index row) const { return &pairs[row / kLanes * kLanes * depth + row % kLanes]; }
};

template <typename T>
PINFAST_INLINE Floats load_at(const T* row, Index k, Index width) {
  return k < width ? load_first(row + k, width - k) : Floats{};
}

template <typename T>
void pack_strip(Matrix<const T> rows, Index top, const Panel& panel) {
  alignas(64) std::int32_t rounded[kLanes][kPanel / 2 + kLanes];
  for (int r = 0; r < kLanes; ++r) {
    const Index width = top + r < rows.rows ? rows.cols : 0;
    const T* row = rows[std::min(top + r, rows.rows - 1)];
    Floats squares[2] = {};
    for (Index k = 0; k < width; k += 2 * kLanes) {
      unroll<2>([&](auto v) {
        const Floats values = load_at(row, k + v * kLanes, width);
        squares[v] += values * values;
      });
    }
    const float norm = std::sqrt(sum(squares[0] + squares[1]));
    const float scale = norm > 1e-17f ? kNorm / norm : 0;  // below, the squares underflow
    panel.units[top + r] = norm / kNorm;
    for (Index k = 0; k < panel.depth; k += kLanes) {
      const Floats low = load_at(row, 2 * k, width), high = load_at(row, 2 * k + kLanes, width);
      store(&rounded[r][k], pack_pairs(low * scale, high * scale));
    }
  }
  for (Index k = 0; k < panel.depth; k += kLanes) {
    Floats square[kLanes];
    unroll<kLanes>([&](auto r) { square[r] = load(&rounded[r][k]); });
    transpose(square);
    unroll<kLanes>([&](auto r) { store(panel.at(top) + (k + r) * kLanes, Ints(square[r])); });
  }
}

// Adds the products of one panel's rows from `top` on and another's from `left` on.
inline void add_tile(const Panel& panel, Index top, const Panel& other, Index left,
                     Matrix<float> out) {
  const Index height = std::min<Index>(kDown, out.rows - top), strip = panel.depth * kLanes;
  const std::int32_t *down = panel.at(top), *across = other.at(left);
  for (Index r = 0; r < height; ++r) {
    unroll<kAcross>([&](auto v) { __builtin_prefetch(out[top + r] + left + v * kLanes); });
  }
  Ints sums[kDown][kAcross] = {};
  for (Index k = 0; k < strip; k += kLanes) {
    Ints columns[kAcross];
    unroll<kAcross>([&](auto v) { columns[v] = load<Ints>(across + v * strip + k); });
    unroll<kDown>([&](auto r) {
      const Ints pair = splat(down[k + r]);
      unroll<kAcross>([&](auto v) { sums[r][v] = dot_pairs(sums[r][v], pair, columns[v]); });
    });
  }
  Floats tile[kDown][kAcross];
  unroll<kDown>(
      [&](auto r) { unroll<kAcross>([&](auto v) { tile[r][v] = to_floats(sums[r][v]); }); });
  for (Index r = 0; r < height; ++r) {
    for (Index v = 0, j = left; v < kAcross && j < out.cols; ++v, j += kLanes) {
      const Floats added = tile[r][v] * panel.units[top + r] * load(&other.units[j]);
      float* to = out[top + r] + j;
      store_first(to, load_first(to, out.cols - j) + added, out.cols - j);
    }
  }
}

}  // namespace pinfast::panels
