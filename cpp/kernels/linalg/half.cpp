#include "kernels/linalg/half.hpp"

#include <algorithm>
#include <cstring>

#include "kernels/core/parallel.hpp"
#include "kernels/core/simd.hpp"

namespace pinfast {
namespace {

using namespace simd;

constexpr Index kPanel = 1024;         // columns at a time
constexpr Index kChunk = 128;          // rows at a time; a chunk's panel stays in L2
constexpr int kWide = kRegisters / 8;  // with kTall, a tile fills 3/4 of the registers
constexpr int kTall = 6;

// Adds the dot products of up to kWide stored rows and `Count` rows, which are zero-padded to
// whole vectors. Each lane sums its own columns, so the result does not depend on the tiling.
template <int Count>
void add_dot_tile(Matrix<const Half> stored, Matrix<const float> rows, Matrix<float> products) {
  const Half* left[kWide];
  for (int i = 0; i < kWide; ++i) left[i] = stored[std::min<Index>(i, stored.rows - 1)];
  Floats sums[Count][kWide] = {};
  const auto step = [&](Index k, Index count) __attribute__((always_inline)) {
    Floats values[kWide];
    unroll<kWide>([&](auto i) { values[i] = load_first(left[i] + k, count); });
    unroll<Count>([&](auto j) {
      const Floats right = load(rows[j] + k);
      unroll<kWide>([&](auto i) { sums[j][i] += values[i] * right; });
    });
  };
  Index k = 0;
  for (; k + kLanes <= stored.cols; k += kLanes) step(k, kLanes);
  if (k < stored.cols) step(k, stored.cols - k);
  unroll<Count>([&](auto j) {
    const Floats totals = sum_each(sums[j]);
    for (Index i = 0; i < stored.rows; ++i) products[i][j] += totals[i];
  });
}

// `strip` holds kWide vectors for each column of `factors`.
void add_combination_tile(Matrix<const float> factors, const float* strip, Matrix<float> sums) {
  const float* left[kTall];
  for (int j = 0; j < kTall; ++j) left[j] = factors[std::min<Index>(j, factors.rows - 1)];
  Floats tile[kTall][kWide] = {};
  for (Index i = 0; i < factors.cols; ++i, strip += kWide * kLanes) {
    unroll<kTall>([&](auto j) {
      unroll<kWide>([&](auto v) { tile[j][v] += left[j][i] * load(strip + v * kLanes); });
    });
  }
  unroll<kTall>([&](auto j) {
    unroll<kWide>([&](auto v) {
      const Index count = sums.cols - v * kLanes;
      if (j >= sums.rows || count <= 0) return;
      float* to = sums[j] + v * kLanes;
      store_first(to, load_first(to, count) + tile[j][v], count);
    });
  });
}

}  // namespace

void convert(std::span<const float> from, Half* to) {
  const Index size = std::ssize(from), whole = size - size % kLanes;
  for (Index i = 0; i < whole; i += kLanes) store(to + i, narrow(load(&from[i])));
  if (whole == size) return;
  const Halves rest = narrow(load_first(&from[whole], size - whole));
  std::memcpy(to + whole, &rest, sizeof(Half) * (size - whole));
}

void convert(std::span<const Half> from, float* to) {
  const Index size = std::ssize(from);
  for (Index i = 0; i < size; i += kLanes) {
    store_first(to + i, load_first(&from[i], size - i), size - i);
  }
}

void dot_rows(Matrix<const Half> stored, Matrix<const float> rows, Matrix<float> products,
              int threads) {
  const Index height = std::clamp<Index>(ceil_div(stored.rows, threads), 1, 2 * kChunk);
  const Index across = ceil_div(rows.rows, kChunk);
  parallel_for(ceil_div(stored.rows, height) * across, threads, [&](Index task, int) {
    const Index top = task / across * height, bottom = std::min(top + height, stored.rows);
    const Index first = task % across * kChunk, count = std::min(kChunk, rows.rows - first);
    for (Index i = top; i < bottom; ++i) std::fill_n(products[i] + first, count, 0.0f);
    // A copy of the panel, since rows a power of two apart would share a few cache sets.
    Buffer<float> copy(count * (kPanel + kLanes));
    const Matrix<float> panel{copy.data(), count, kPanel + kLanes};
    for (Index k = 0; k < stored.cols; k += kPanel) {
      const Index width = std::min(kPanel, stored.cols - k);
      for (Index j = 0; j < count; ++j) {
        store(std::copy_n(rows[first + j] + k, width, panel[j]), Floats{});
      }
      for (Index i = top; i < bottom; i += kWide) {
        const Matrix<const Half> left{stored[i] + k, std::min<Index>(kWide, bottom - i), width,
                                      stored.stride};
        for (Index j = 0; j < count; j += kTall) {
          const Matrix<float> tile{products[i] + first + j, left.rows, kTall, products.stride};
          unroll<kTall>([&](auto last) {
            if (last + 1 != std::min<Index>(kTall, count - j)) return;
            add_dot_tile<last + 1>(left, panel.slice(j, last + 1), tile);
          });
        }
      }
    }
  });
}

void add_combinations(Matrix<const float> factors, Matrix<const Half> stored, Matrix<float> sums,
                      int threads) {
  constexpr Index kStrip = kWide * kLanes, kWidth = kPanel / 2;
  parallel_for(ceil_div(stored.cols, kWidth), threads, [&](Index task, int) {
    const Index start = task * kWidth, width = std::min(kWidth, stored.cols - start);
    Buffer<float> strips(kChunk * kWidth);
    for (Index top = 0; top < stored.rows; top += kChunk) {
      const Index height = std::min(kChunk, stored.rows - top);
      for (Index i = 0; i < height; ++i) {
        for (Index k = 0; k < round_up(width, kStrip); k += kLanes) {
          store(&strips[k / kStrip * kStrip * kChunk + i * kStrip + k % kStrip],
                k < width ? load_first(stored[top + i] + start + k, width - k) : Floats{});
        }
      }
      for (Index k = 0; k < width; k += kStrip) {
        for (Index j = 0; j < sums.rows; j += kTall) {
          const Index count = std::min<Index>(kTall, sums.rows - j);
          add_combination_tile({factors[j] + top, count, height, factors.stride},
                               &strips[k * kChunk],
                               {sums[j] + start + k, count, width - k, sums.stride});
        }
      }
    }
  });
}

}  // namespace pinfast
