// Rows are rounded to integers (fixed_point.hpp), and |a - b| = a + b - 2 min(a, b) leaves two
// operations for each pair of values. Two large sets are tiled like a matrix product; against a
// few rows, memory is the limit, and the other set is read just once.
#include "kernels/linalg/cos_l1.hpp"

#include <algorithm>
#include <vector>

#include "kernels/core/parallel.hpp"
#include "kernels/linalg/fixed_point.hpp"
#include "kernels/linalg/half.hpp"

namespace pinfast {
namespace {

using namespace simd;
using namespace fixed_point;

constexpr int kRows = 6, kPanels = kRegisters / 8;  // the register tile: rows of x, vectors of y
constexpr Index kSlab = 128, kLargestTile = 512, kSmallestTile = 64;
constexpr Index kFewRows = 8;
constexpr Index kValuesPerTask = 1 << 18, kMostPairsPerTask = Index{1} << 35;
constexpr Index kLine = 64 / sizeof(float);

PINFAST_INLINE Sums least_of(Ints a, Ints b) { return Sums(a < b ? a : b); }

template <typename T>
struct Operand {
  Matrix<const T> values;
  const char* complaint;
};

template <typename T>
struct Rows {
  Matrix<const T> values;
  const Scale* scales;

  Rows slice(Index first, Index most) const {
    return {values.slice(first, std::min(most, values.rows - first)), scales + first};
  }
  // An address to prefetch from, which stays inside the matrix.
  const T* near(Index row, Index column) const {
    return values[std::min(row, values.rows - 1)] +
           std::max<Index>(0, std::min(column, values.cols - kSlab));
  }
};

// Calls body(first, end) for runs of rows.
template <typename T, typename Body>
void for_row_runs(Matrix<const T> rows, int threads, Body body) {
  const Index run = ceil_div(kValuesPerTask, rows.cols + kLanes);
  parallel_for(ceil_div(rows.rows, run), threads,
               [&](Index task, int) { body(task * run, std::min(rows.rows, (task + 1) * run)); });
}

template <typename T>
std::vector<Scale> scales_of(const Operand<T>& rows, int threads) {
  std::vector<Scale> scales(rows.values.rows);
  for_row_runs(rows.values, threads, [&](Index first, Index end) {
    for (Index i = first; i < end; ++i) {
      scales[i] = scale_of(rows.values[i], rows.values.cols, rows.complaint);
    }
  });
  return scales;
}

// One thread's memory, and the steps that fill a tile with it. The columns are taken in slabs. x's
// slab waits in the L2 cache and passes over a strip of y's, packed with one row in each lane,
// which stays in L1.
template <typename Y>
class Tile {
 public:
  explicit Tile(Index side) : side_(side) {}

  // With `diagonal`, x and y are the same rows and what lies below the diagonal means nothing.
  void compute(const Rows<float>& x, const Rows<Y>& y, bool diagonal, float factor,
               Matrix<float> out) {
    const Index panels = ceil_div(out.cols, kLanes);
    height_ = out.rows;
    std::fill_n(minima_.data(), panels * height_, Sums{});
    std::fill_n(x_sums_.data(), height_, Sums{});
    std::fill_n(y_sums_.data(), panels, Sums{});
    for (start_ = 0; start_ < x.values.cols; start_ += kSlab) {
      depth_ = std::min(kSlab, x.values.cols - start_);
      for (Index row = 0; row < height_; ++row) pack_row(x, row);
      Index panel = 0;
      for (; panel + kPanels <= panels; panel += kPanels) sweep<kPanels>(x, y, panel, diagonal);
      for (; panel < panels; ++panel) sweep<1>(x, y, panel, diagonal);
    }
    finish(x, y, factor, out);
  }

 private:
  void pack_row(const Rows<float>& x, Index row) {
    const float* values = x.values[row];
    const Scale scale = x.scales[row];
    std::int32_t* packed = &x_slab_[row * kSlab];
    Sums sums{};
    for (Index k = 0, start = start_, depth = depth_; k < depth; k += kLanes) {
      const Ints units = quantize(values, start + depth, scale, start + k);
      store(packed + k, units);
      sums += Sums(units);
    }
    x_sums_[row] += sums;
  }

  void pack_panel(const Rows<Y>& y, Index panel, Ints* packed) {
    for (Index lane = 0; lane < kLanes; ++lane) {
      const Index row = std::min(panel * kLanes + lane, y.values.rows - 1);
      const Y* values = y.values[row];
      const Scale scale = y.scales[row];
      for (Index k = 0, start = start_, depth = depth_; k < depth; k += kLanes) {
        packed[k + lane] = quantize(values, start + depth, scale, start + k);
      }
    }
    Sums sums{};
    for (Index k = 0, depth = depth_; k < depth; k += kLanes) {
      Floats square[kLanes];
      unroll<kLanes>([&](auto i)
                         __attribute__((always_inline)) { square[i] = Floats(packed[k + i]); });
      transpose(square);
      unroll<kLanes>([&](auto i) __attribute__((always_inline)) {
        packed[k + i] = Ints(square[i]);
        sums += Sums(square[i]);
      });
    }
    y_sums_[panel] += sums;
  }

  template <int Panels>
  void sweep(const Rows<float>& x, const Rows<Y>& y, Index panel, bool diagonal) {
    for (int i = 0; i < Panels; ++i) pack_panel(y, panel + i, &y_strip_[i * kSlab]);
    const Index top = panel * kLanes, next = top + Panels * kLanes;
    const Index height = diagonal ? std::min(height_, next) : height_;
    const bool last = next >= y.values.rows;
    // Each step fetches one row of x's next slab and one of y's next strip.
    Index row = 0;
    for (Index step = 0; row + kRows <= height; row += kRows, ++step) {
      add_minima<kRows, Panels>(row, panel, x.near(top + step, start_ + kSlab),
                                last ? y.near(step, start_ + kSlab) : y.near(next + step, start_));
    }
    for (; row < height; ++row) add_minima<1, Panels>(row, panel, x.values[0], y.values[0]);
  }

  // Inlined, it would have to share its registers with the packing.
  template <int Height, int Panels>
  [[gnu::noinline]] void add_minima(Index row, Index panel, const float* next_x, const Y* next_y) {
    const std::int32_t* x = &x_slab_[row * kSlab];
    const Ints* y = y_strip_.data();
    Sums* minima = &minima_[panel * height_ + row];
    Sums sums[Height * Panels];
    unroll<Height * Panels>([&](auto i) __attribute__((always_inline)) {
      sums[i] = minima[i % Panels * height_ + i / Panels];
    });
    for (Index k = 0; k < depth_; ++k) {
      if (k % kLine == 0) {
        __builtin_prefetch(next_x + k, 0, 2);
        __builtin_prefetch(next_y + k, 0, 2);
      }
      unroll<Height * Panels>([&](auto i) __attribute__((always_inline)) {
        sums[i] += least_of(splat(x[i / Panels * kSlab + k]), y[i % Panels * kSlab + k]);
      });
    }
    unroll<Height * Panels>([&](auto i) __attribute__((always_inline)) {
      minima[i % Panels * height_ + i / Panels] = sums[i];
    });
  }

  void finish(const Rows<float>& x, const Rows<Y>& y, float factor, Matrix<float> out) const {
    float y_least[kLargestTile] = {};
    for (Index j = 0; j < out.cols; ++j) y_least[j] = y.scales[j].least_distance();
    for (Index row = 0; row < out.rows; ++row) {
      const std::uint32_t x_sum = total(x_sums_[row]);
      const Floats x_least = splat(x.scales[row].least_distance());
      for (Index j = 0, panel = 0; j < out.cols; j += kLanes, ++panel) {
        const Sums units = x_sum + y_sums_[panel] - 2 * minima_[panel * height_ + row];
        const Floats least = max(x_least, load(y_least + j));
        store_first(out[row] + j, to_distances(units, least, factor), out.cols - j);
      }
    }
  }

  Index side_, height_ = 0, start_ = 0, depth_ = 0;
  Buffer<std::int32_t> x_slab_{side_ * kSlab};
  Buffer<Ints> y_strip_{kPanels * kSlab};
  Buffer<Sums> x_sums_{side_}, y_sums_{side_ / kLanes}, minima_{side_ * side_ / kLanes};
};

// Larger tiles repack less; smaller ones keep every thread busy and let an interrupt through.
template <typename Y>
Index tile_side(Matrix<const float> x, Matrix<const Y> y, bool symmetric, int threads) {
  Index side = kLargestTile;
  for (; side > kSmallestTile; side -= kSmallestTile) {
    const Index across = ceil_div(y.rows, side);
    const Index tiles = symmetric ? across * (across + 1) / 2 : ceil_div(x.rows, side) * across;
    if (tiles >= 6 * (threads - 1) && side * side * x.cols <= kMostPairsPerTask) break;
  }
  // Keep the number of tiles, but make their sizes nearly equal.
  const Index longer = std::max(x.rows, y.rows);
  return round_up(ceil_div(longer, ceil_div(longer, side)), kSmallestTile);
}

void mirror(Matrix<const float> tile, bool diagonal, Matrix<float> out) {
  for (Index top = 0; top < tile.rows; top += kLine) {
    for (Index j = 0; j < tile.cols; ++j) {
      const Index end = std::min(top + kLine, diagonal ? j : tile.rows);
      for (Index i = top; i < end; ++i) out[j][i] = tile[i][j];
    }
  }
}

template <typename Y>
void by_tiles(const Operand<float>& x, const Operand<Y>& y, float factor, Matrix<float> out,
              int threads) {
  const bool symmetric = std::is_same_v<Y, float> &&
                         x.values.data == static_cast<const void*>(y.values.data) &&
                         out.rows == out.cols && x.values.stride == y.values.stride;
  const auto x_scales = scales_of(x, threads);
  const auto y_scales = symmetric ? x_scales : scales_of(y, threads);
  const Rows<float> xs{x.values, x_scales.data()};
  const Rows<Y> ys{y.values, y_scales.data()};
  const Index side = tile_side(x.values, y.values, symmetric, threads);
  const Index across = ceil_div(out.cols, side), tasks = ceil_div(out.rows, side) * across;
  std::vector<Tile<Y>> tiles;
  while (std::ssize(tiles) < std::min<Index>(threads, tasks)) tiles.emplace_back(side);
  parallel_for(tasks, threads, [&](Index task, int worker) {
    const Index top = task / across * side, left = task % across * side;
    if (symmetric && left < top) return;
    const bool diagonal = symmetric && left == top;
    const auto rows = xs.slice(top, side);
    const auto columns = ys.slice(left, side);
    const Matrix<float> tile{out[top] + left, rows.values.rows, columns.values.rows, out.stride};
    tiles[worker].compute(rows, columns, diagonal, factor, tile);
    if (symmetric) mirror(tile, diagonal, {out[left] + top, tile.cols, tile.rows, out.stride});
  });
}

// The distance from row i of the few to row j of the many goes to out[i * few_step + j *
// many_step]. The few are packed in groups, the last of which repeats its last row.
template <int Group, typename Few, typename Many>
void by_streaming(const Operand<Few>& few, const Operand<Many>& many, float factor, float* out,
                  Index few_step, Index many_step, int threads) {
  const Index count = few.values.rows, width = few.values.cols, vectors = ceil_div(width, kLanes);
  const auto scales = scales_of(few, threads);
  const Buffer<Ints> packed(round_up(count, Group) * vectors);
  std::uint32_t few_sums[kFewRows] = {};
  for (Index i = 0; i < round_up(count, Group); ++i) {
    const Index row = std::min(i, count - 1);
    Sums sums{};
    for (Index v = 0; v < vectors; ++v) {
      packed[i * vectors + v] = quantize(few.values[row], width, scales[row], v * kLanes);
      sums += Sums(packed[i * vectors + v]);
    }
    few_sums[row] = total(sums);
  }
  for_row_runs(many.values, threads, [&, width, vectors](Index first, Index end) {
    for (Index j = first; j < end; ++j) {
      const Many *row = many.values[j], *next = many.values[std::min(j + 1, end - 1)];
      const Scale scale = scale_of(row, width, many.complaint);
      for (Index top = 0; top < count; top += Group) {
        Sums sums{}, minima[Group] = {};
        for (Index v = 0; v < vectors; ++v) {
          __builtin_prefetch(next + v * kLanes, 0, 2);
          const Ints values = quantize(row, width, scale, v * kLanes);
          sums += Sums(values);
          unroll<Group>([&](auto i) __attribute__((always_inline)) {
            minima[i] += least_of(values, packed[(top + i) * vectors + v]);
          });
        }
        unroll<Group>([&](auto offset) __attribute__((always_inline)) {
          const Index i = std::min(top + offset, count - 1);
          const Sums units = Sums{} + (few_sums[i] + total(sums - 2 * minima[offset]));
          const float least = std::max(scale.least_distance(), scales[i].least_distance());
          out[i * few_step + j * many_step] = to_distances(units, splat(least), factor)[0];
        });
      }
    }
  });
}

}  // namespace

template <typename Y>
void cos_l1_distances(Matrix<const float> x, Matrix<const Y> y, float factor, Matrix<float> out,
                      int threads) {
  const Operand<float> left{x, "X contains NaN, infinity or a value too large for float32"};
  const Operand<Y> right{y, "Y contains NaN, infinity or a value too large for float32"};
  if (x.rows == 0 || y.rows == 0) return;
  if (x.rows * y.rows < kValuesPerTask * kLanes / (x.cols + kLanes)) threads = 1;
  const Index fewer = std::min(x.rows, y.rows);
  const auto stream = [&](const auto&... arguments) {
    fewer == 1 ? by_streaming<1>(arguments...) : by_streaming<4>(arguments...);
  };
  // Streaming ends each pair with a sum across the lanes, which only wide rows make up for.
  if (fewer > std::min(kFewRows, 1 + x.cols / 64)) {
    by_tiles(left, right, factor, out, threads);
  } else if (x.rows <= y.rows) {
    stream(left, right, factor, out.data, out.stride, 1, threads);
  } else {
    stream(right, left, factor, out.data, 1, out.stride, threads);
  }
}

template void cos_l1_distances(Matrix<const float>, Matrix<const float>, float, Matrix<float>, int);
template void cos_l1_distances(Matrix<const float>, Matrix<const Half>, float, Matrix<float>, int);

}  // namespace pinfast
