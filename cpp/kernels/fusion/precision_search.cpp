#include "kernels/fusion/precision_search.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>
#include <vector>

#include "kernels/core/parallel.hpp"

namespace pinfast {
namespace {

// Swaps are filed by t into buckets, which sort in cache and on separate threads.
constexpr Index kPairsPerBucket = 512, kMaxBuckets = 4096;
// Values of t or of AP that are closer than this differ by rounding alone.
constexpr double kRounding = 1e-12;

struct Swap {
  double t;
  std::int32_t positive;
  bool overtaken;  // whether the negative rises above the positive, or falls below it
};

// With c_(r) negatives above the r-th positive, AP is the mean of r / (r + c_(r)).
class Ranking {
 public:
  Ranking(std::vector<Index> above, Index negatives)
      : above_(std::move(above)), at_most_(negatives + 1) {
    for (const Index count : above_) ++at_most_[count];
    std::partial_sum(at_most_.begin(), at_most_.end(), at_most_.begin());
  }

  // How much AP has risen since t = 0.
  double gain() const { return gain_ / above_.size(); }

  // Of the positives that share a count, the last is overtaken and the first overtakes, which
  // leaves all other terms of AP as they are.
  void apply(const Swap& swap) {
    Index& count = above_[swap.positive];
    const Index before = count;
    const double rank = swap.overtaken ? at_most_[count++]-- : ++at_most_[--count];
    gain_ += rank * (before - count) / ((rank + count) * (rank + before));
  }

 private:
  std::vector<Index> above_;    // for each positive, the negatives above it
  std::vector<Index> at_most_;  // for each count, the positives with no more negatives above them
  double gain_ = 0;
};

// Files every swap, and returns the ranking just after t = 0.
Ranking find_swaps(Matrix<const double> positives, Matrix<const double> negatives,
                   std::vector<std::vector<Swap>>& buckets) {
  std::vector<Index> above(positives.rows);
  const Index last = std::ssize(buckets) - 1;
  // The buckets are shared, so one thread fills them. parallel_for only watches for an interrupt.
  parallel_for(positives.rows, 1, [&](Index i, int) {
    const double u = positives[i][0], v = positives[i][1];
    Index count = 0;
    for (Index j = 0; j < negatives.rows; ++j) {
      const double lead_at_0 = u - negatives[j][0], lead_at_1 = v - negatives[j][1];
      count += (lead_at_0 != 0 ? lead_at_0 : lead_at_1) <= 0;
      if (lead_at_0 * lead_at_1 < 0) {
        const double t = lead_at_0 / (lead_at_0 - lead_at_1);
        buckets[Index(t * last)].push_back({t, std::int32_t(i), lead_at_0 > 0});
      }
    }
    above[i] = count;
  });
  return {std::move(above), negatives.rows};
}

}  // namespace

double best_mixture(Matrix<const double> positives, Matrix<const double> negatives, int threads) {
  std::vector<std::vector<Swap>> buckets(
      std::min(positives.rows * negatives.rows / kPairsPerBucket + 1, kMaxBuckets));
  Ranking ranking = find_swaps(positives, negatives, buckets);
  parallel_for(std::ssize(buckets), threads,
               [&](Index b, int) { std::ranges::sort(buckets[b], {}, &Swap::t); });

  double start = 0, best_t = 0.5, best_gain = -2;
  const auto close_interval = [&](double end) {
    const double middle = (start + end) / 2, lead = ranking.gain() - best_gain;
    const bool nearer = std::abs(middle - 0.5) < std::abs(best_t - 0.5);
    if (end - start > kRounding && lead > (nearer ? -kRounding : kRounding)) {
      best_t = middle;
      best_gain = ranking.gain();
    }
    start = end;
  };
  parallel_for(std::ssize(buckets), 1, [&](Index b, int) {
    for (const Swap& swap : buckets[b]) {
      close_interval(swap.t);
      ranking.apply(swap);
    }
  });
  close_interval(1);
  return best_t;
}

}  // namespace pinfast
