#include "kernels/linalg/gram.hpp"

#include <algorithm>

#include "kernels/core/parallel.hpp"
#include "kernels/linalg/panels.hpp"

namespace pinfast {
namespace {

using namespace panels;

constexpr Index kTaskCols = 192;  // their part of a panel stays in L2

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
  const Index span =
      std::clamp(round_up(rows.rows / (4 * threads), kTileCols), kTileCols, kTaskCols);
  const Index tasks = ceil_div(rows.rows, span);
  Panel panel(rows.rows);
  for (Index k = 0; k < rows.cols; k += kPanel) {
    const Matrix<const T> part{rows.data + k, rows.rows, std::min(kPanel, rows.cols - k),
                               rows.stride};
    panel.set_width(part.cols);
    parallel_for(panel.padded / kLanes, threads,
                 [&](Index strip, int) { pack_strip(part, strip * kLanes, panel); });
    parallel_for(tasks, threads, [&](Index task, int) {
      const Index start = (tasks - 1 - task) * span;  // the tallest first
      const Index end = std::min(start + span, rows.rows);
      for (Index top = 0; top < end; top += kDown) {
        const Index diagonal = top / kTileCols * kTileCols;
        for (Index left = std::max(start, diagonal); left < end; left += kTileCols) {
          add_tile(panel, top, panel, left, gram);
        }
      }
    });
  }
  mirror_upper_triangle(gram, threads);
}

template void add_gram(Matrix<const Half>, Matrix<float>, int);
template void add_gram(Matrix<const float>, Matrix<float>, int);

}  // namespace pinfast
