#include "kernels/mixture/fisher.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "kernels/core/parallel.hpp"
#include "kernels/core/simd.hpp"

namespace pinfast {
namespace {

using namespace simd;

// Below this weight, dividing by its root would amplify noise; the component gives zeros.
constexpr float kLeastWeight = 1e-6f;

// Components per task. Their sums stay in cache while every region reads them.
constexpr Index kTaskComponents = 8;

// Writes one task's part of a region's vector.
void region_blocks(const Mixture& mixture, Index first_component,
                   const std::vector<const float*>& cells, double total, bool weight_block,
                   float* out) {
  const Index components = mixture.components(), width = mixture.width();
  float* const mean_blocks = out + (weight_block ? components : 0);
  float* const deviation_blocks = mean_blocks + components * width;
  for (Index k = first_component; k < std::min(components, first_component + kTaskComponents);
       ++k) {
    const Index start = k * (1 + 2 * width);
    const float weight = mixture.weight(k);
    const float scale = weight >= kLeastWeight && total > 0 ? 1 / (total * std::sqrt(weight)) : 0;
    float count = 0;
    for (const float* cell : cells) count += cell[start];
    if (weight_block) out[k] = (count - weight * total) * scale;
    for (Index d = 0; d < width; d += kLanes) {
      Floats first{}, second{};
      for (const float* cell : cells) {
        first += load_first(cell + start + 1 + d, width - d);
        second += load_first(cell + start + 1 + width + d, width - d);
      }
      const Floats inverse = load(mixture.inverse_deviation(k) + d);
      store_first(mean_blocks + k * width + d, first * inverse * scale, width - d);
      store_first(deviation_blocks + k * width + d,
                  (second * inverse * inverse - count) * (scale / std::numbers::sqrt2_v<float>),
                  width - d);
    }
  }
}

}  // namespace

void fisher_vectors(const Mixture& mixture, MomentsView moments, Matrix<const bool> regions,
                    bool weight_block, Matrix<float> out, int threads) {
  const Index cell_length = mixture.components() * (1 + 2 * mixture.width());
  std::vector<std::vector<const float*>> cells(out.rows);
  std::vector<double> totals(out.rows);
  for (Index row = 0; row < out.rows; ++row) {
    for (Index cell = 0; cell < regions.cols; ++cell) {
      if (!regions[row % regions.rows][cell]) continue;
      const Index group = row / regions.rows * regions.cols + cell;
      cells[row].push_back(moments.sums + group * cell_length);
      totals[row] += moments.totals[group];
    }
  }
  parallel_for(ceil_div(mixture.components(), kTaskComponents), threads, [&](Index task, int) {
    for (Index row = 0; row < out.rows; ++row) {
      region_blocks(mixture, task * kTaskComponents, cells[row], totals[row], weight_block,
                    out[row]);
    }
  });
}

}  // namespace pinfast
