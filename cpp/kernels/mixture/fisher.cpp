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

void region_vector(const Mixture& mixture, const std::vector<const float*>& cells, double total,
                   bool weight_block, float* out) {
  const Index components = mixture.components(), width = mixture.width();
  float* const mean_blocks = out + (weight_block ? components : 0);
  float* const deviation_blocks = mean_blocks + components * width;
  for (Index k = 0; k < components; ++k) {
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
  parallel_for(out.rows, threads, [&](Index row, int) {
    std::vector<const float*> cells;
    double total = 0;
    for (Index cell = 0; cell < regions.cols; ++cell) {
      if (!regions[row % regions.rows][cell]) continue;
      const Index group = row / regions.rows * regions.cols + cell;
      cells.push_back(moments.sums + group * cell_length);
      total += moments.totals[group];
    }
    region_vector(mixture, cells, total, weight_block, out[row]);
  });
}

}  // namespace pinfast
