#include "kernels/confidence/ranks.hpp"

#include <algorithm>

#include "kernels/core/parallel.hpp"

namespace pinfast {
namespace {

constexpr int kBatch = 32;
constexpr Index kQueriesPerTask = 1 << 15;

// Binary searches in lockstep. All halve the same length, so no branch depends on the data, and
// the loads of one search are in flight while the others compare.
void count_below(std::span<const double> sorted, const double* queries, Index count, Index* ranks) {
  std::fill_n(ranks, count, 0);
  for (Index length = std::ssize(sorted); length > 0; length /= 2) {
    const Index step = (length + 1) / 2;
    const double* last_skipped = sorted.data() + step - 1;
    for (Index i = 0; i < count; ++i) ranks[i] += last_skipped[ranks[i]] < queries[i] ? step : 0;
  }
}

}  // namespace

void look_up_ranks(std::span<const double> sorted, std::span<const Index> starts,
                   std::span<const double> levels, Matrix<const double> queries, Matrix<double> out,
                   int threads) {
  const Index chunk = round_up(ceil_div(kQueriesPerTask, queries.cols), kBatch);
  parallel_for(ceil_div(queries.rows, chunk), threads, [&](Index task, int) {
    const Index end = std::min(queries.rows, (task + 1) * chunk);
    for (Index column = 0; column < queries.cols; ++column) {
      const Index start = starts[column];
      for (Index row = task * chunk; row < end; row += kBatch) {
        const Index count = std::min<Index>(kBatch, end - row);
        double batch[kBatch];
        Index ranks[kBatch];
        for (Index i = 0; i < count; ++i) batch[i] = queries[row + i][column];
        count_below(sorted.subspan(start, starts[column + 1] - start), batch, count, ranks);
        for (Index i = 0; i < count; ++i) out[row + i][column] = levels[start + column + ranks[i]];
      }
    }
  });
}

}  // namespace pinfast
