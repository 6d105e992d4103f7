#include "kernels/confidence/density.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <vector>

#include "kernels/core/parallel.hpp"
#include "kernels/core/simd.hpp"
#include "kernels/linalg/cos_l1.hpp"

namespace pinfast {
namespace {

using namespace simd;

// Distances exist one block at a time. Its width is fixed, since it decides how sums are rounded.
constexpr Index kBlockRows = 1024, kBlockColumns = 3072, kRowsPerTask = 64;
constexpr float kInfinity = std::numeric_limits<float>::infinity();

// Calls body(values, i) for the vector at each i; lanes past the end hold `filler`.
template <typename Body>
PINFAST_INLINE void for_vectors(std::span<const float> run, float filler, Body&& body) {
  const Index size = std::ssize(run), whole = size / kLanes * kLanes;
  for (Index i = 0; i < whole; i += kLanes) body(load(&run[i]), i);
  if (whole == size) return;
  Floats rest = splat(filler);
  for (Index i = whole; i < size; ++i) rest[i - whole] = run[i];
  body(rest, whole);
}

// The largest of sign * d.
float extreme(std::span<const float> run, float sign) {
  Floats best = splat(-kInfinity);
  for_vectors(run, run[0], [&](Floats d, Index) { best = max(best, d * sign); });
  return largest(best);
}

// What one query has seen so far.
class Tally {
 public:
  // `run` holds the distances to the references from `first` on.
  void add(const Reduction& reduction, std::span<const float> run, Index first) {
    if (run.empty()) return;
    farthest_ = std::max(farthest_, extreme(run, 1));
    switch (reduction.kind) {
      case Reduction::Kind::kth_nearest:
        return keep_nearest(run, reduction.k);
      case Reduction::Kind::share_within:
        return count_within(run, reduction.radii);
      case Reduction::Kind::mean_kernel:
        return add_kernel(run, &reduction.weights[first]);
      case Reduction::Kind::mean_exp:
        return add_exp(run, reduction.beta);
    }
  }

  double result(const Reduction& reduction) const {
    if (!nearest_.empty()) return nearest_.front();
    if (weight_ == 0) return 0;
    const bool shifted = reduction.kind == Reduction::Kind::mean_exp;
    return total_ / weight_ * (shifted ? std::exp(-reduction.beta * double{least_}) : 1);
  }

  float farthest() const { return farthest_; }

 private:
  // nearest_ is a heap with the largest on top. Few vectors hold anything that enters it.
  void keep_nearest(std::span<const float> run, Index k) {
    for (; !run.empty() && std::ssize(nearest_) < k; run = run.subspan(1)) {
      nearest_.push_back(run[0]);
      std::ranges::push_heap(nearest_);
    }
    for_vectors(run, kInfinity, [&](Floats d, Index) {
      auto closer = ~bits_at_least(d, splat(nearest_.front())) & ((1u << kLanes) - 1);
      for (; closer != 0; closer &= closer - 1) {
        const float distance = d[std::countr_zero(closer)];
        if (distance >= nearest_.front()) continue;
        std::ranges::pop_heap(nearest_);
        nearest_.back() = distance;
        std::ranges::push_heap(nearest_);
      }
    });
  }

  void count_within(std::span<const float> run, std::span<const float> radii) {
    for (const float radius : radii) {
      Ints counts{};
      for_vectors(run, kInfinity, [&](Floats d, Index) { counts -= d <= radius; });
      total_ += sum(to_floats(counts));
      weight_ += run.size();
    }
  }

  void add_kernel(std::span<const float> run, const float* weights) {
    Floats total{}, weight{};
    for_vectors(run, 0, [&](Floats d, Index i) {
      const Floats w = load_first(weights + i, std::ssize(run) - i);
      total += w * (1 - d * 0.5f);
      weight += w;
    });
    total_ += sum(total);
    weight_ += sum(weight);
  }

  // total_ is the sum of exp(-beta (d - least_)), which is at least 1 and so cannot underflow.
  void add_exp(std::span<const float> run, float beta) {
    const float least = std::min(least_, -extreme(run, -1));
    Floats total{};
    for_vectors(run, kInfinity,
                [&](Floats d, Index) { total += exp_nonpositive((least - d) * beta); });
    total_ = total_ * std::exp(beta * (double{least} - least_)) + sum(total);
    least_ = least;
    weight_ += run.size();
  }

  std::vector<float> nearest_;
  double total_ = 0, weight_ = 0;
  float least_ = kInfinity, farthest_ = 0;
};

void add_row(const Reduction& reduction, std::span<const float> row, Index query, Index first,
             Tally& tally) {
  if (reduction.groups.empty()) return tally.add(reduction, row, first);
  const auto groups = reduction.groups.subspan(first, row.size());
  for (Index start = 0, end = 0; start < std::ssize(row); start = end + 1) {
    end = std::find(groups.begin() + start, groups.end(), reduction.groups[query]) - groups.begin();
    tally.add(reduction, row.subspan(start, end - start), first + start);
  }
}

// block_at(top, height, left, width) gives the distances.
template <typename Source>
float reduce(const Reduction& reduction, Index references, Source block_at, std::span<double> out,
             int threads) {
  float farthest = 0;
  for (Index top = 0; top < std::ssize(out); top += kBlockRows) {
    const Index height = std::min(kBlockRows, std::ssize(out) - top);
    std::vector<Tally> tallies(height);
    for (Index left = 0; left < references; left += kBlockColumns) {
      const Index width = std::min(kBlockColumns, references - left);
      const Matrix<const float> block = block_at(top, height, left, width);
      parallel_for(ceil_div(height, kRowsPerTask), threads, [&](Index task, int) {
        for (Index i = task * kRowsPerTask; i < std::min(height, (task + 1) * kRowsPerTask); ++i) {
          add_row(reduction, {block[i], block[i] + width}, top + i, left, tallies[i]);
        }
      });
    }
    for (Index i = 0; i < height; ++i) {
      out[top + i] = tallies[i].result(reduction);
      farthest = std::max(farthest, tallies[i].farthest());
    }
  }
  return farthest;
}

}  // namespace

float reduce_distances(const Reduction& reduction, Matrix<const float> distances,
                       std::span<double> out, int threads) {
  const auto block_at = [&](Index top, Index height, Index left, Index width) {
    return Matrix<const float>{distances[top] + left, height, width, distances.stride};
  };
  return reduce(reduction, distances.cols, block_at, out, threads);
}

float reduce_cos_l1(const Reduction& reduction, Matrix<const float> queries,
                    Matrix<const float> references, std::span<double> out, int threads) {
  const Buffer<float> scratch(std::min(kBlockRows, queries.rows) *
                              std::min(kBlockColumns, references.rows));
  const auto block_at = [&](Index top, Index height, Index left, Index width) {
    const Matrix<float> block{scratch.data(), height, width};
    cos_l1_distances(queries.slice(top, height), references.slice(left, width), 1, block, threads);
    return block;
  };
  return reduce(reduction, references.rows, block_at, out, threads);
}

}  // namespace pinfast
