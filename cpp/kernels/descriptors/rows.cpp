#include "kernels/descriptors/rows.hpp"

#include <algorithm>
#include <numeric>

#include "kernels/core/parallel.hpp"
#include "kernels/core/simd.hpp"

namespace pinfast {

using namespace simd;

void ArrayRows::read(std::span<const Index> indices, Matrix<float> out) const {
  for (Index i = 0; i < std::ssize(indices); ++i) {
    const float* row = values_[indices[i]];
    for (Index d = 0; d < values_.cols; d += kLanes) {
      store_first(out[i] + d, load_first(row + d, values_.cols - d), values_.cols - d);
    }
  }
}

void read_rows(const Rows& rows, std::span<const Index> indices, Matrix<float> out, int threads) {
  constexpr Index kTask = 960;
  parallel_for(ceil_div(out.rows, kTask), threads, [&](Index task, int) {
    const Index first = task * kTask, count = std::min(kTask, out.rows - first);
    Index in_order[kTask];
    std::iota(in_order, in_order + count, first);
    const Index* wanted = indices.empty() ? in_order : &indices[first];
    rows.read({wanted, wanted + count}, out.slice(first, count));
  });
}

}  // namespace pinfast
