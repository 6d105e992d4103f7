#include "kernels/saliency/som.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <vector>

#include "kernels/core/simd.hpp"

namespace pinfast {
namespace {

using namespace simd;

// Lane i is the squared distance to the i-th of kSomBranching adjacent units.
Floats sibling_distances(const float* point, Matrix<const float> units, Index first) {
  Floats totals[kSomBranching] = {};
  for (Index d = 0; d < units.cols; d += kLanes) {
    const Floats value = load_first(point + d, units.cols - d);
    unroll<kSomBranching>([&](auto i) {
      const Floats offset = load_first(units[first + i] + d, units.cols - d) - value;
      totals[i] += offset * offset;
    });
  }
  return sum_each(totals);
}

}  // namespace

void descend_som(Matrix<const float> points, Matrix<const float> units, std::span<Index> best) {
  const auto side = static_cast<Index>(std::lround(std::sqrt(units.rows)));
  const Index parents = side / kSomBranching;
  require(side * side == units.rows && side % kSomBranching == 0 && units.cols == points.cols,
          "the units do not form a level for these points");
  // Points of one parent come together, so that its children stay in cache.
  std::vector<Index> order(points.rows);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](Index i) { return best[i]; });
  for (const Index i : order) {
    require(0 <= best[i] && best[i] < parents * parents, "a parent is out of range");
    const Index parent_row = best[i] / parents, parent_col = best[i] % parents;
    float least = std::numeric_limits<float>::infinity();
    for (const auto& [down, right] : {std::pair{0, 0}, {-1, 0}, {0, -1}, {0, 1}, {1, 0}}) {
      const Index row = parent_row + down, col = parent_col + right;
      if (std::min(row, col) < 0 || std::max(row, col) >= parents) continue;
      for (Index child_row = 0; child_row < kSomBranching; ++child_row) {
        const Index first = (row * kSomBranching + child_row) * side + col * kSomBranching;
        const Floats distances = sibling_distances(points[i], units, first);
        for (Index child = 0; child < kSomBranching; ++child) {
          if (distances[child] < least) least = distances[child], best[i] = first + child;
        }
      }
    }
  }
}

}  // namespace pinfast
