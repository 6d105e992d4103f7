#include "kernels/linalg/coarse.hpp"

#include <vector>

#include "kernels/core/parallel.hpp"
#include "kernels/linalg/panels.hpp"

namespace pinfast {
namespace {

using namespace panels;

constexpr Index kColumns = 384;  // columns taken at a time, so that the panels stay in L2
constexpr Index kTaskColumns = 16 * kColumns;

template <typename T>
Matrix<T> columns_from(Matrix<T> matrix, Index first) {
  return {matrix.data + first, matrix.rows, std::min(kColumns, matrix.cols - first), matrix.stride};
}

template <typename T>
void pack_rows(Matrix<const T> rows, Panel& panel) {
  panel.set_width(rows.cols);
  for (Index top = 0; top < panel.padded; top += kLanes) pack_strip(rows, top, panel);
}

// Makes the matrix's columns the panel's rows. They pass through `copy`, since rows a power of two
// apart would share a few cache sets.
void pack_columns(Matrix<const Half> stored, Matrix<float> copy, Panel& panel) {
  panel.set_width(stored.rows);
  for (Index i = 0; i < 2 * panel.depth; ++i) {
    const Half* row = stored[std::min(i, stored.rows - 1)];
    const Index width = i < stored.rows ? stored.cols : 0;
    for (Index j = 0; j < kColumns; j += kLanes) store(copy[i] + j, load_at(row, j, width));
  }
  for (Index j = 0; j < kColumns; j += kLanes) {
    Floats squares[2] = {};
    for (Index i = 0; i < 2 * panel.depth; i += 2) {
      unroll<2>([&](auto r) { squares[r] += load(copy[i + r] + j) * load(copy[i + r] + j); });
    }
    const Floats norms = sqrt(squares[0] + squares[1]), scales = norms > 0 ? kNorm / norms : 0.0f;
    store(&panel.units[j], norms / kNorm);
    for (Index k = 0; k < panel.depth; ++k) {
      const float* low = copy[k + k / kLanes * kLanes] + j;  // paired as in pack_strip
      store(panel.at(j) + k * kLanes,
            pack_pairs(load(low) * scales, load(low + kLanes * copy.stride) * scales));
    }
  }
}

void add_products(const Panel& down, const Panel& across, Matrix<float> out) {
  for (Index top = 0; top < out.rows; top += kDown) {
    for (Index left = 0; left < out.cols; left += kTileCols) add_tile(down, top, across, left, out);
  }
}

}  // namespace

// Each task sums its own columns, and the tasks' sums are added in order.
void coarse_dot_rows(Matrix<const Half> stored, Matrix<const float> rows, Matrix<float> products,
                     int threads) {
  std::vector<std::vector<float>> parts(ceil_div(stored.cols, kTaskColumns));
  parallel_for(std::ssize(parts), threads, [&](Index task, int) {
    parts[task].resize(products.rows * products.cols);
    Panel down(stored.rows), across(rows.rows);
    const Index end = std::min((task + 1) * kTaskColumns, stored.cols);
    for (Index k = task * kTaskColumns; k < end; k += kColumns) {
      pack_rows(columns_from(stored, k), down);
      pack_rows(columns_from(rows, k), across);
      add_products(down, across, {parts[task].data(), products.rows, products.cols});
    }
  });
  for (Index i = 0; i < products.rows; ++i) {
    std::fill_n(products[i], products.cols, 0.0f);
    for (const auto& part : parts) {
      for (Index j = 0; j < products.cols; ++j) products[i][j] += part[i * products.cols + j];
    }
  }
}

void coarse_add_combinations(Matrix<const float> factors, Matrix<const Half> stored,
                             Matrix<float> sums, int threads) {
  require(stored.rows <= kPanel, "a block may have at most 1,024 rows");
  Panel down(factors.rows);
  pack_rows(factors, down);
  parallel_for(ceil_div(stored.cols, kTaskColumns), threads, [&](Index task, int) {
    Panel across(kColumns);
    const Buffer<float> copy(2 * down.depth * (kColumns + 16));
    const Index end = std::min((task + 1) * kTaskColumns, stored.cols);
    for (Index k = task * kTaskColumns; k < end; k += kColumns) {
      pack_columns(columns_from(stored, k), {copy.data(), 2 * down.depth, kColumns + 16}, across);
      add_products(down, across, columns_from(sums, k));
    }
  });
}

}  // namespace pinfast
