// Normalised rows are rounded to integers in units of 2^-30, and |a - b| = a + b - 2 min(a, b)
// leaves two integer operations for each pair of values. Integer sums are exact in any order, so
// nothing cancels, equal rows lie at exactly 0, and the tiling is free to follow the shape and the
// thread count. Sums wrap modulo 2^32, which the distance, at most about 2^31, survives.
//
// The loops are those of a matrix product. A task owns a tile of the result and walks through the
// columns in slabs. It packs y's slab with one row in each lane, to stay in the L2 cache, and
// passes x's rows over it a few at a time.
#include "kernels/cos_l1.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "kernels/parallel.hpp"
#include "kernels/simd.hpp"

namespace pinfast {
namespace {

using namespace simd;
using Sums = std::uint32_t __attribute__((vector_size(sizeof(Ints))));

constexpr float kUnit = 0x1p30f;
constexpr int kRows = 6, kPanels = kRegisters / 8;  // the register tile: rows of x, vectors of y
constexpr Index kSlab = 256;
constexpr Index kTile = 384;

// kUnit / |row|_1, as two factors because it may lie outside the range of a float.
struct Scale {
  float coarse = 0, fine = 0;
};

Scale scale_of(const float* row, Index size, const char* complaint) {
  using Wide = double __attribute__((vector_size(8 * kLanes)));
  Wide sums{};
  for (Index i = 0; i < size; i += kLanes) {
    sums += __builtin_convertvector(abs(load_first(row + i, size - i)), Wide);
  }
  double norm = 0;
  for (int lane = 0; lane < kLanes; ++lane) norm += sums[lane];
  require(std::isfinite(norm), complaint);
  if (norm == 0) return {};
  const float coarse = norm < 0x1p-60 ? 0x1p90f : 1.0f;
  return {coarse, static_cast<float>(kUnit / norm / coarse)};
}

struct Rows {
  Matrix<const float> values;
  const Scale* scales;

  Rows slice(Index first, Index count) const {
    return {values.slice(first, count), scales + first};
  }
};

// Offsets in (-1/2, 1/2) for the columns from `first` on, added before rounding. Without them the
// errors of a row's many equal values would add up. All rows share them, so they keep order and 0.
PINFAST_INLINE Floats dither(Index first) {
  Sums columns;
  for (int lane = 0; lane < kLanes; ++lane) columns[lane] = lane;
  const Sums golden = (columns + static_cast<std::uint32_t>(first)) * 0x9e3779b9u;
  return to_floats(Ints(golden) >> 16 | 1) * 0x1p-16f;
}

PINFAST_INLINE Ints quantize(const Rows& rows, Index row, Index column, Floats offsets) {
  const auto [coarse, fine] = rows.scales[row];
  const Floats values = load_first(rows.values[row] + column, rows.values.cols - column);
  return nearest(values * coarse * fine + offsets);
}

// One thread's memory, and the steps that fill a tile with it.
class Tile {
 public:
  // With `diagonal`, x and y are the same rows and what lies below the diagonal is left undefined.
  Matrix<const float> compute(const Rows& x, const Rows& y, bool diagonal, float factor) {
    const Index height = x.values.rows, panels = ceil_div(y.values.rows, kLanes);
    width_ = panels * kLanes;
    std::fill_n(minima_.data(), height * width_, 0);
    std::fill_n(x_sums_.data(), height, Sums{});
    std::fill_n(y_sums_.data(), panels, Sums{});
    for (start_ = 0; start_ < x.values.cols; start_ += kSlab) {
      depth_ = std::min(kSlab, x.values.cols - start_);
      for (Index panel = 0; panel < panels; ++panel) pack_panel(y, panel);
      Index row = 0;
      for (; row + kRows <= height; row += kRows) sweep<kRows>(x, row, diagonal ? row / kLanes : 0);
      for (; row < height; ++row) sweep<1>(x, row, diagonal ? row / kLanes : 0);
    }
    return finish(x, y, factor);
  }

 private:
  void pack_panel(const Rows& y, Index panel) {
    const Index first = panel * kLanes, last = y.values.rows - 1;
    Sums total{};
    for (Index k = 0; k < depth_; k += kLanes) {
      const Floats offsets = dither(start_ + k);
      Floats square[kLanes];
      unroll<kLanes>([&](auto i) __attribute__((always_inline)) {
        square[i] = Floats(quantize(y, std::min(first + i, last), start_ + k, offsets));
      });
      transpose(square);
      unroll<kLanes>([&](auto i) __attribute__((always_inline)) {
        y_slab_[panel * kSlab + k + i] = Ints(square[i]);
        total += Sums(square[i]);
      });
    }
    y_sums_[panel] += total;
  }

  template <int Height>
  void sweep(const Rows& x, Index row, Index panel) {
    for (Index k = 0; k < depth_; k += kLanes) {
      const Floats offsets = dither(start_ + k);
      for (int i = 0; i < Height; ++i) {
        const Ints values = quantize(x, row + i, start_ + k, offsets);
        store(&x_slab_[i * kSlab + k], values);
        x_sums_[row + i] += Sums(values);
      }
    }
    const Index panels = width_ / kLanes;
    for (; panel + kPanels <= panels; panel += kPanels) add_minima<Height, kPanels>(row, panel);
    for (; panel < panels; ++panel) add_minima<Height, 1>(row, panel);
  }

  template <int Height, int Panels>
  void add_minima(Index row, Index panel) {
    const std::int32_t* x = x_slab_.data();
    const Ints* y = &y_slab_[panel * kSlab];
    Sums sums[Height * Panels] = {};
    for (Index k = 0; k < depth_; ++k) {
      unroll<Height * Panels>([&](auto i) __attribute__((always_inline)) {
        const Ints a = splat(x[i / Panels * kSlab + k]), b = y[i % Panels * kSlab + k];
        sums[i] += Sums(a < b ? a : b);
      });
    }
    unroll<Height * Panels>([&](auto i) __attribute__((always_inline)) {
      std::uint32_t* to = &minima_[(row + i / Panels) * width_ + (panel + i % Panels) * kLanes];
      store(to, load<Sums>(to) + sums[i]);
    });
  }

  Matrix<const float> finish(const Rows& x, const Rows& y, float factor) {
    const Matrix<float> result{result_.data(), x.values.rows, y.values.rows, width_};
    // The least distance: 2 for a row of zeros.
    const auto least = [](Scale scale) { return scale.fine == 0 ? 2.0f : 0.0f; };
    float y_least[kTile] = {};
    std::transform(y.scales, y.scales + result.cols, y_least, least);
    for (Index row = 0; row < result.rows; ++row) {
      std::uint32_t x_sum = 0;
      for (int lane = 0; lane < kLanes; ++lane) x_sum += x_sums_[row][lane];
      const Floats x_least = splat(least(x.scales[row]));
      for (Index j = 0; j < width_; j += kLanes) {
        const Sums units = x_sum + y_sums_[j / kLanes] - 2 * load<Sums>(&minima_[row * width_ + j]);
        const Floats distance = min(to_floats(Ints(units >> 1)) * (2 / kUnit), splat(2.0f));
        // Adding 0 turns -0 into 0.
        store(result[row] + j, max(distance, max(x_least, load(y_least + j))) * factor + 0.0f);
      }
    }
    return result;
  }

  Index width_ = 0, start_ = 0, depth_ = 0;
  Buffer<std::int32_t> x_slab_{kRows * kSlab};
  Buffer<Ints> y_slab_{kTile / kLanes * kSlab};
  Buffer<Sums> x_sums_{kTile}, y_sums_{kTile / kLanes};
  Buffer<std::uint32_t> minima_{kTile * kTile};
  Buffer<float> result_{kTile * kTile};
};

std::vector<Scale> scales_of(Matrix<const float> rows, const char* complaint, int threads) {
  std::vector<Scale> scales(rows.rows);
  const Index chunk = ceil_div(1 << 18, rows.cols + 1);
  parallel_for(ceil_div(rows.rows, chunk), threads, [&](Index task, int) {
    for (Index i = task * chunk; i < std::min(rows.rows, (task + 1) * chunk); ++i) {
      scales[i] = scale_of(rows[i], rows.cols, complaint);
    }
  });
  return scales;
}

}  // namespace

void cos_l1_distances(Matrix<const float> x, Matrix<const float> y, float factor, Matrix<float> out,
                      int threads) {
  const bool symmetric = x.data == y.data && x.rows == y.rows && x.stride == y.stride;
  const auto x_scales = scales_of(x, "X contains NaN or infinity", threads);
  const auto y_scales = symmetric ? x_scales : scales_of(y, "Y contains NaN or infinity", threads);
  const Rows xs{x, x_scales.data()}, ys{y, y_scales.data()};
  const Index across = ceil_div(y.rows, kTile);
  std::vector<Tile> tiles(threads);
  parallel_for(ceil_div(x.rows, kTile) * across, threads, [&](Index task, int worker) {
    const Index top = task / across * kTile, left = task % across * kTile;
    if (symmetric && left < top) return;
    const bool diagonal = symmetric && left == top;
    const auto tile =
        tiles[worker].compute(xs.slice(top, std::min(kTile, x.rows - top)),
                              ys.slice(left, std::min(kTile, y.rows - left)), diagonal, factor);
    for (Index i = 0; i < tile.rows; ++i) std::copy_n(tile[i], tile.cols, out[top + i] + left);
    if (!symmetric) return;
    for (Index j = 0; j < tile.cols; ++j) {
      for (Index i = 0; i < (diagonal ? j : tile.rows); ++i) out[left + j][top + i] = tile[i][j];
    }
  });
}

}  // namespace pinfast
