#include "kernels/saliency/neighbours.hpp"

#include <algorithm>
#include <bit>
#include <vector>

#include "kernels/core/simd.hpp"

namespace pinfast {
namespace {

using namespace simd;

// The `count` rows of least distance, nearest first; ties go to the lower row.
template <typename Distance>
std::vector<Index> nearest_rows(std::span<const Index> rows, Index count, Distance&& distance) {
  std::vector<std::pair<float, Index>> ranked;
  for (const Index row : rows) ranked.emplace_back(distance(row), row);
  count = std::clamp<Index>(count, 0, std::ssize(ranked));
  std::ranges::partial_sort(ranked, ranked.begin() + count);
  std::vector<Index> kept(count);
  for (Index i = 0; i < count; ++i) kept[i] = ranked[i].second;
  return kept;
}

}  // namespace

void sum_neighbours(const ImageBank& bank, std::span<const Index> candidates,
                    std::span<const float> query, std::span<const std::uint64_t> query_signs,
                    Index shortlist, Index count, Matrix<float> sums) {
  const Index length = std::ssize(query);
  const auto disagreements = [&](Index row) {
    require(0 <= row && row < bank.signs.rows, "a candidate is out of range");
    Index total = 0;
    for (Index i = 0; i < bank.signs.cols; ++i) {
      total += std::popcount(bank.signs[row][i] ^ query_signs[i]);
    }
    return float(total);
  };
  const auto l1_distance = [&](Index row) {
    const float scale = bank.norms[row] > 0 ? 1 / bank.norms[row] : 0;
    Floats total{};
    for (Index i = 0; i < length; i += kLanes) {
      const Floats own = load_first(bank.foregrounds[row] + i, length - i) +
                         load_first(bank.backgrounds[row] + i, length - i);
      total += abs(own * scale - load_first(&query[i], length - i));
    }
    return sum(total);
  };
  std::fill_n(sums.data, 2 * length, 0.0f);
  const auto listed = nearest_rows(candidates, shortlist, disagreements);
  for (const Index row : nearest_rows(listed, count, l1_distance)) {
    for (const int part : {0, 1}) {
      const std::uint16_t* from = (part ? bank.backgrounds : bank.foregrounds)[row];
      for (Index i = 0; i < length; i += kLanes) {
        float* to = sums[part] + i;
        store_first(to, load_first(to, length - i) + load_first(from + i, length - i), length - i);
      }
    }
  }
}

}  // namespace pinfast
