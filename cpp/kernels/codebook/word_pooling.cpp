#include "kernels/codebook/word_pooling.hpp"

#include <limits>

#include "kernels/codebook/word_batch.hpp"

namespace pinfast {
namespace {

using namespace simd;

// Calls visit(map * n_cells + cell, weight) for each map that gives descriptor i some weight.
template <typename Visit>
PINFAST_INLINE void for_each_group(const Pooling& pooling, Index i, Visit&& visit) {
  const Index cell = pooling.cells.empty() ? 0 : pooling.cells[i];
  for (Index map = 0; map < pooling.maps; ++map) {
    const float weight = pooling.weights.data ? pooling.weights[i][map] : 1;
    if (weight > 0) visit(map * pooling.n_cells + cell, weight);
  }
}

// Calls visit(row of the output, group) for each cell of each region under each map.
template <typename Visit>
void for_each_part(Index maps, Matrix<const bool> regions, Visit&& visit) {
  for (Index row = 0; row < maps * regions.rows; ++row) {
    for (Index cell = 0; cell < regions.cols; ++cell) {
      if (regions[row % regions.rows][cell]) visit(row, row / regions.rows * regions.cols + cell);
    }
  }
}

template <typename Sum>
void average_cells(const std::vector<Sum>& sums, const std::vector<double>& totals,
                   Matrix<const bool> regions, Matrix<float> out) {
  const Index maps = out.rows / regions.rows;
  std::vector<double> region_totals(out.rows);
  for_each_part(maps, regions,
                [&](Index row, Index group) { region_totals[row] += totals[group]; });
  std::fill_n(out.data, out.rows * out.cols, 0.0f);
  for_each_part(maps, regions, [&](Index row, Index group) {
    if (totals[group] == 0) return;
    const Sum scale = 1 / region_totals[row];
    for (Index k = 0; k < out.cols; ++k) out[row][k] += sums[group * out.cols + k] * scale;
  });
}

}  // namespace

void pool_mean(const CodesView& codes, const Pooling& pooling, Matrix<const bool> regions,
               Matrix<float> out) {
  std::vector<double> totals(pooling.maps * pooling.n_cells), sums(totals.size() * out.cols);
  for (Index i = 0; i + 1 < std::ssize(codes.starts); ++i) {
    for_each_group(pooling, i, [&](Index group, double weight) {
      totals[group] += weight;
      for (Index e = codes.starts[i]; e < codes.starts[i + 1]; ++e) {
        sums[group * out.cols + codes.components[e]] += weight * codes.shares[e];
      }
    });
  }
  average_cells(sums, totals, regions, out);
}

void pool_max(const CodesView& codes, const Pooling& pooling, Matrix<const bool> regions,
              Matrix<float> out) {
  constexpr float kNothing = std::numeric_limits<float>::lowest();
  std::vector<Index> patches(pooling.maps * pooling.n_cells), uses(patches.size() * out.cols);
  std::vector<float> peaks(uses.size(), kNothing);
  for (Index i = 0; i + 1 < std::ssize(codes.starts); ++i) {
    for_each_group(pooling, i, [&](Index group, float weight) {
      ++patches[group];
      for (Index e = codes.starts[i]; e < codes.starts[i + 1]; ++e) {
        const Index place = group * out.cols + codes.components[e];
        peaks[place] = std::max(peaks[place], weight * codes.shares[e]);
        ++uses[place];
      }
    });
  }
  float* const end = std::fill_n(out.data, out.rows * out.cols, kNothing);
  for_each_part(pooling.maps, regions, [&](Index row, Index group) {
    for (Index k = 0, place = group * out.cols; k < out.cols; ++k, ++place) {
      const float unused = uses[place] < patches[group] ? 0 : kNothing;
      out[row][k] = std::max(out[row][k], std::max(peaks[place], unused));
    }
  });
  std::replace(out.data, end, kNothing, 0.0f);
}

// Batches are taken in waves: threads search one each, and then they are added up in order.
void pool_residuals(const Rows& rows, const Codebook& codebook, std::span<const std::int32_t> words,
                    const Pooling& pooling, Matrix<const bool> regions, Matrix<float> out,
                    int threads) {
  constexpr Index kRows = WordBatch::kRows;
  const Index width = codebook.width, n_batches = ceil_div(rows.size(), kRows);
  std::vector<double> totals(pooling.maps * pooling.n_cells);
  std::vector<float> sums(totals.size() * out.cols);
  std::vector<WordBatch> batches;
  while (std::ssize(batches) < std::min<Index>(threads, n_batches)) batches.emplace_back(codebook);
  std::vector<std::int32_t> found(batches.size() * kRows);

  for (Index first = 0; first < rows.size(); first += std::ssize(found)) {
    const Index count = std::min(std::ssize(found), rows.size() - first);
    parallel_for(ceil_div(count, kRows), threads, [&](Index part, int) {
      WordBatch& batch = batches[part];
      batch.read(rows, first + part * kRows);
      if (!words.empty()) return;
      batch.score_each([&](Index i) { found[part * kRows + i] = *batch.nearest(i, 1); });
    });
    for (Index i = 0; i < count; ++i) {
      const Index k = words.empty() ? found[i] : words[first + i];
      const float *descriptor = batches[i / kRows].row(i % kRows), *word = codebook.word(k);
      for_each_group(pooling, first + i, [&](Index group, float weight) {
        totals[group] += weight;
        float* const to = &sums[group * out.cols + k * width];
        for (Index d = 0; d < width; d += kLanes) {
          const Floats residual = load(descriptor + d) - load(word + d);
          store_first(to + d, load_first(to + d, width - d) + weight * residual, width - d);
        }
      });
    }
  }
  average_cells(sums, totals, regions, out);
}

}  // namespace pinfast
