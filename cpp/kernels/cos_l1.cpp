// Rows are rounded to integers (fixed_point.hpp), and |a - b| = a + b - 2 min(a, b) leaves two
// operations for each pair of values. Two large sets are tiled like a matrix product; against a
// few rows, memory is the limit, and the other set is read just once.
#include "kernels/cos_l1.hpp"

#include <algorithm>
#include <vector>

#include "kernels/fixed_point.hpp"
#include "kernels/parallel.hpp"

namespace pinfast {
namespace {

using namespace simd;
using namespace fixed_point;

constexpr int kRows = 6, kPanels = kRegisters / 8;  // the register tile: rows of x, vectors of y
constexpr Index kSlab = 256, kLargestTile = 384, kSmallestTile = 64;
constexpr Index kFewRows = 12;
constexpr Index kValuesPerTask = 1 << 18, kMostPairsPerTask = Index{1} << 35;
constexpr Index kLine = 64 / sizeof(float);

PINFAST_INLINE Sums least_of(Ints a, Ints b) { return Sums(a < b ? a : b); }

struct Operand {
  Matrix<const float> values;
  const char* complaint;
};

struct Rows {
  Matrix<const float> values;
  const Scale* scales;

  Rows slice(Index first, Index most) const {
    return {values.slice(first, std::min(most, values.rows - first)), scales + first};
  }
  PINFAST_INLINE Ints quantized(Index row, Index column) const {
    return quantize(values[row], values.cols, scales[row], column);
  }
  // An address to prefetch from, which stays inside the matrix.
  const float* near(Index row, Index column) const {
    return values[std::min(row, values.rows - 1)] +
           std::max<Index>(0, std::min(column, values.cols - kSlab));
  }
};

// Calls body(first, end) for runs of rows.
template <typename Body>
void for_row_runs(Matrix<const float> rows, int threads, Body body) {
  const Index run = ceil_div(kValuesPerTask, rows.cols + kLanes);
  parallel_for(ceil_div(rows.rows, run), threads,
               [&](Index task, int) { body(task * run, std::min(rows.rows, (task + 1) * run)); });
}

std::vector<Scale> scales_of(const Operand& rows, int threads) {
  std::vector<Scale> scales(rows.values.rows);
  for_row_runs(rows.values, threads, [&](Index first, Index end) {
    for (Index i = first; i < end; ++i) {
      scales[i] = scale_of(rows.values[i], rows.values.cols, rows.complaint);
    }
  });
  return scales;
}

// One thread's memory, and the steps that fill a tile with it. The columns are taken in slabs:
// y's is packed with one row in each lane and stays in the L2 cache while x's rows pass over it.
class Tile {
 public:
  explicit Tile(Index side) : side_(side) {}

  // With `diagonal`, x and y are the same rows and what lies below the diagonal means nothing.
  Matrix<const float> compute(const Rows& x, const Rows& y, bool diagonal, float factor) {
    const Index height = x.values.rows;
    panels_ = ceil_div(y.values.rows, kLanes);
    std::fill_n(minima_.data(), height * panels_, Sums{});
    std::fill_n(x_sums_.data(), height, Sums{});
    std::fill_n(y_sums_.data(), panels_, Sums{});
    for (start_ = 0; start_ < x.values.cols; start_ += kSlab) {
      depth_ = std::min(kSlab, x.values.cols - start_);
      for (Index panel = 0; panel < panels_; ++panel) pack_panel(y, panel);
      Index row = 0;
      for (; row + kRows <= height; row += kRows) sweep<kRows>(x, y, row, diagonal);
      for (; row < height; ++row) sweep<1>(x, y, row, diagonal);
    }
    return finish(x, y, factor);
  }

 private:
  void pack_panel(const Rows y, Index panel) {
    const Index first = panel * kLanes, last = y.values.rows - 1, start = start_;
    Ints* packed = &y_slab_[panel * kSlab];
    Sums sums{};
    for (Index k = 0, depth = depth_; k < depth; k += kLanes) {
      Floats square[kLanes];
      unroll<kLanes>([&](auto i) __attribute__((always_inline)) {
        square[i] = Floats(y.quantized(std::min(first + i, last), start + k));
      });
      transpose(square);
      unroll<kLanes>([&](auto i) __attribute__((always_inline)) {
        packed[k + i] = Ints(square[i]);
        sums += Sums(square[i]);
      });
    }
    y_sums_[panel] += sums;
  }

  template <int Height>
  void sweep(const Rows x, const Rows& y, Index row, bool diagonal) {
    for (Index k = 0, start = start_, depth = depth_; k < depth; k += kLanes) {
      unroll<Height>([&](auto i) __attribute__((always_inline)) {
        const Ints values = x.quantized(row + i, start + k);
        store(&x_slab_[i * kSlab + k], values);
        x_sums_[row + i] += Sums(values);
      });
    }
    // Each step fetches a row of what is packed next: x's coming rows and y's coming slab.
    Index panel = diagonal ? row / kLanes : 0;
    for (Index ahead = row; panel + kPanels <= panels_; panel += kPanels, ++ahead) {
      add_minima<Height, kPanels>(row, panel, x.near(ahead + Height, start_),
                                  y.near(ahead, start_ + kSlab));
    }
    for (const float* own = x.values[row]; panel < panels_; ++panel) {
      add_minima<Height, 1>(row, panel, own, own);
    }
  }

  template <int Height, int Panels>
  void add_minima(Index row, Index panel, const float* next_x, const float* next_y) {
    const std::int32_t* x = x_slab_.data();
    const Ints* y = &y_slab_[panel * kSlab];
    Sums sums[Height * Panels] = {};
    for (Index line = 0; line < depth_; line += kLine) {
      __builtin_prefetch(next_x + line, 0, 2);
      __builtin_prefetch(next_y + line, 0, 2);
      for (Index k = line, end = std::min(depth_, line + kLine); k < end; ++k) {
        unroll<Height * Panels>([&](auto i) __attribute__((always_inline)) {
          sums[i] += least_of(splat(x[i / Panels * kSlab + k]), y[i % Panels * kSlab + k]);
        });
      }
    }
    Sums* minima = &minima_[row * panels_ + panel];
    unroll<Height * Panels>([&](auto i) __attribute__((always_inline)) {
      minima[i / Panels * panels_ + i % Panels] += sums[i];
    });
  }

  Matrix<const float> finish(const Rows& x, const Rows& y, float factor) {
    const Matrix<float> result{result_.data(), x.values.rows, y.values.rows, panels_ * kLanes};
    float y_least[kLargestTile] = {};
    for (Index j = 0; j < result.cols; ++j) y_least[j] = y.scales[j].least_distance();
    for (Index row = 0; row < result.rows; ++row) {
      const std::uint32_t x_sum = total(x_sums_[row]);
      const Floats x_least = splat(x.scales[row].least_distance());
      for (Index panel = 0; panel < panels_; ++panel) {
        const Sums units = x_sum + y_sums_[panel] - 2 * minima_[row * panels_ + panel];
        const Floats least = max(x_least, load(y_least + panel * kLanes));
        store(result[row] + panel * kLanes, to_distances(units, least, factor));
      }
    }
    return result;
  }

  Index side_, panels_ = 0, start_ = 0, depth_ = 0;
  Buffer<std::int32_t> x_slab_{kRows * kSlab};
  Buffer<Ints> y_slab_{side_ / kLanes * kSlab};
  Buffer<Sums> x_sums_{side_}, y_sums_{side_ / kLanes}, minima_{side_ * side_ / kLanes};
  Buffer<float> result_{side_ * side_};
};

// Larger tiles repack less; smaller ones keep every thread busy and let an interrupt through.
Index tile_side(Matrix<const float> x, Matrix<const float> y, bool symmetric, int threads) {
  Index side = kLargestTile;
  for (; side > kSmallestTile; side -= kSmallestTile) {
    const Index tiles = ceil_div(x.rows, side) * ceil_div(y.rows, side) / (symmetric ? 2 : 1);
    if (tiles >= 8 * (threads - 1) && side * side * x.cols <= kMostPairsPerTask) break;
  }
  return side;
}

void mirror(Matrix<const float> tile, bool diagonal, Matrix<float> out) {
  for (Index top = 0; top < tile.rows; top += kLine) {
    for (Index j = 0; j < tile.cols; ++j) {
      const Index end = std::min(top + kLine, diagonal ? j : tile.rows);
      for (Index i = top; i < end; ++i) out[j][i] = tile[i][j];
    }
  }
}

void by_tiles(const Operand& x, const Operand& y, float factor, Matrix<float> out, int threads) {
  const bool symmetric =
      x.values.data == y.values.data && out.rows == out.cols && x.values.stride == y.values.stride;
  const auto x_scales = scales_of(x, threads);
  const auto y_scales = symmetric ? x_scales : scales_of(y, threads);
  const Rows xs{x.values, x_scales.data()}, ys{y.values, y_scales.data()};
  const Index side = tile_side(x.values, y.values, symmetric, threads);
  const Index across = ceil_div(out.cols, side), tasks = ceil_div(out.rows, side) * across;
  std::vector<Tile> tiles;
  while (std::ssize(tiles) < std::min<Index>(threads, tasks)) tiles.emplace_back(side);
  parallel_for(tasks, threads, [&](Index task, int worker) {
    const Index top = task / across * side, left = task % across * side;
    if (symmetric && left < top) return;
    const bool diagonal = symmetric && left == top;
    const auto tile =
        tiles[worker].compute(xs.slice(top, side), ys.slice(left, side), diagonal, factor);
    for (Index i = 0; i < tile.rows; ++i) std::copy_n(tile[i], tile.cols, out[top + i] + left);
    if (symmetric) mirror(tile, diagonal, {out[left] + top, tile.cols, tile.rows, out.stride});
  });
}

// The distances from each of Count rows to each of the many go to out[i * few_step + j *
// many_step].
template <int Count = kFewRows>
void by_streaming(const Operand& few, const Operand& many, float factor, float* out, Index few_step,
                  Index many_step, int threads) {
  if constexpr (Count > 1) {
    if (few.values.rows < Count) {
      return by_streaming<Count - 1>(few, many, factor, out, few_step, many_step, threads);
    }
  }
  const Index width = few.values.cols, vectors = ceil_div(width, kLanes);
  const auto scales = scales_of(few, threads);
  const Buffer<Ints> packed(vectors * Count);
  std::uint32_t few_sums[Count] = {};
  for (int i = 0; i < Count; ++i) {
    for (Index v = 0; v < vectors; ++v) {
      packed[v * Count + i] = quantize(few.values[i], width, scales[i], v * kLanes);
      few_sums[i] += total(Sums(packed[v * Count + i]));
    }
  }
  for_row_runs(many.values, threads, [&, width, vectors](Index first, Index end) {
    for (Index j = first; j < end; ++j) {
      const float *row = many.values[j], *next = many.values[std::min(j + 1, end - 1)];
      const Scale scale = scale_of(row, width, many.complaint);
      Sums sums{}, minima[Count] = {};
      for (Index v = 0; v < vectors; ++v) {
        __builtin_prefetch(next + v * kLanes, 0, 2);
        const Ints values = quantize(row, width, scale, v * kLanes);
        sums += Sums(values);
        unroll<Count>([&](auto i) __attribute__((always_inline)) {
          minima[i] += least_of(values, packed[v * Count + i]);
        });
      }
      unroll<Count>([&](auto i) __attribute__((always_inline)) {
        const Sums units = Sums{} + (few_sums[i] + total(sums - 2 * minima[i]));
        const float least = std::max(scale.least_distance(), scales[i].least_distance());
        out[i * few_step + j * many_step] = to_distances(units, splat(least), factor)[0];
      });
    }
  });
}

}  // namespace

void cos_l1_distances(Matrix<const float> x, Matrix<const float> y, float factor, Matrix<float> out,
                      int threads) {
  const Operand left{x, "X contains NaN, infinity or a value too large for float32"};
  const Operand right{y, "Y contains NaN, infinity or a value too large for float32"};
  if (x.rows == 0 || y.rows == 0) return;
  if (x.rows * y.rows < kValuesPerTask * kLanes / (x.cols + kLanes)) threads = 1;
  if (std::min(x.rows, y.rows) > kFewRows) {
    by_tiles(left, right, factor, out, threads);
  } else if (x.rows <= y.rows) {
    by_streaming(left, right, factor, out.data, out.stride, 1, threads);
  } else {
    by_streaming(right, left, factor, out.data, 1, out.stride, threads);
  }
}

}  // namespace pinfast
