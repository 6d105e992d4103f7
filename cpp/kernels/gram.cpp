#include "kernels/gram.hpp"

#include <algorithm>
#include <cmath>

#include "kernels/parallel.hpp"
#include "kernels/simd.hpp"

namespace pinfast {
namespace {

using namespace simd;

constexpr Index kPanel = 1024;
constexpr float kNorm = 32700;
constexpr int kTileRows = std::min(kRegisters / 4, kLanes);
constexpr int kTileVectors = kRegisters == 32 ? 3 : 2;
constexpr Index kTileCols = kTileVectors * kLanes;
constexpr Index kTaskCols = 192;  // their part of a panel stays in L2

// A panel of all rows as int16, in strips of kLanes rows. A strip is a run of vectors, each of
// which holds two columns of all its rows.
struct Panel {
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
      const Ints low = nearest(load_at(row, 2 * k, width) * scale);
      const Ints high = nearest(load_at(row, 2 * k + kLanes, width) * scale);
      store(&rounded[r][k], (low & 0xffff) | high << 16);
    }
  }
  for (Index k = 0; k < panel.depth; k += kLanes) {
    Floats square[kLanes];
    unroll<kLanes>([&](auto r) { square[r] = load(&rounded[r][k]); });
    transpose(square);
    unroll<kLanes>([&](auto r) { store(panel.at(top) + (k + r) * kLanes, Ints(square[r])); });
  }
}

void add_tile(const Panel& panel, Index top, Index left, Matrix<float> gram) {
  const Index height = std::min<Index>(kTileRows, gram.rows - top), strip = panel.depth * kLanes;
  const std::int32_t *down = panel.at(top), *across = panel.at(left);
  for (Index r = 0; r < height; ++r) {
    unroll<kTileVectors>([&](auto v) { __builtin_prefetch(gram[top + r] + left + v * kLanes); });
  }
  Ints sums[kTileRows][kTileVectors] = {};
  for (Index k = 0; k < strip; k += kLanes) {
    Ints columns[kTileVectors];
    unroll<kTileVectors>([&](auto v) { columns[v] = load<Ints>(across + v * strip + k); });
    unroll<kTileRows>([&](auto r) {
      const Ints pair = splat(down[k + r]);
      unroll<kTileVectors>([&](auto v) { sums[r][v] = dot_pairs(sums[r][v], pair, columns[v]); });
    });
  }
  Floats tile[kTileRows][kTileVectors];
  unroll<kTileRows>(
      [&](auto r) { unroll<kTileVectors>([&](auto v) { tile[r][v] = to_floats(sums[r][v]); }); });
  for (Index r = 0; r < height; ++r) {
    for (Index v = 0, j = left; v < kTileVectors && j < gram.cols; ++v, j += kLanes) {
      const Floats added = tile[r][v] * panel.units[top + r] * load(&panel.units[j]);
      float* to = gram[top + r] + j;
      store_first(to, load_first(to, gram.cols - j) + added, gram.cols - j);
    }
  }
}

void mirror_upper_triangle(Matrix<float> gram, int threads) {
  constexpr Index kBand = 16;
  parallel_for(ceil_div(gram.rows, kBand), threads, [&](Index band, int) {
    const Index top = band * kBand, bottom = std::min(top + kBand, gram.rows);
    for (Index j = 0; j < bottom; ++j) {
      for (Index i = std::max(top, j + 1); i < bottom; ++i) gram[i][j] = gram[j][i];
    }
  });
}

}  // namespace

template <typename T>
void add_gram(Matrix<const T> rows, Matrix<float> gram, int threads) {
  const Index padded = round_up(rows.rows, kTileCols), tasks = ceil_div(rows.rows, kTaskCols);
  Panel panel{Buffer<std::int32_t>(padded * kPanel / 2), Buffer<float>(padded)};
  for (Index k = 0; k < rows.cols; k += kPanel) {
    const Matrix<const T> part{rows.data + k, rows.rows, std::min(kPanel, rows.cols - k),
                               rows.stride};
    panel.depth = round_up(part.cols, 2 * kLanes) / 2;
    parallel_for(padded / kLanes, threads,
                 [&](Index strip, int) { pack_strip(part, strip * kLanes, panel); });
    parallel_for(tasks, threads, [&](Index task, int) {
      const Index start = (tasks - 1 - task) * kTaskCols;  // the tallest first
      const Index end = std::min(start + kTaskCols, rows.rows);
      for (Index top = 0; top < end; top += kTileRows) {
        const Index diagonal = top / kTileCols * kTileCols;
        for (Index left = std::max(start, diagonal); left < end; left += kTileCols) {
          add_tile(panel, top, left, gram);
        }
      }
    });
  }
  mirror_upper_triangle(gram, threads);
}

template void add_gram(Matrix<const Half>, Matrix<float>, int);
template void add_gram(Matrix<const float>, Matrix<float>, int);

}  // namespace pinfast
