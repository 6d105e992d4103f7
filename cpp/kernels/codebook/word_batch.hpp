// One thread's scratch memory for scoring a batch of descriptors against a codebook.
#pragma once

#include <algorithm>
#include <optional>

#include "kernels/codebook/codebook.hpp"
#include "kernels/core/parallel.hpp"
#include "kernels/core/tiles.hpp"
#include "kernels/descriptors/rows.hpp"

namespace pinfast {

class WordBatch {
 public:
  static constexpr Index kScoredRows = 8 * simd::kTileRows;  // their scores stay in the cache
  static constexpr Index kRows = 8 * kScoredRows;

  explicit WordBatch(const Codebook& codebook);

  // Takes up to kRows descriptors, from `first` on.
  void read(const Rows& rows, Index first);
  Index count() const { return count_; }
  const float* row(Index i) const { return &values_[i * codebook_.stride]; }

  // Calls visit(i) for each descriptor in turn. During it, `scores` and `nearest` answer for i.
  template <typename Visit>
  void score_each(Visit&& visit) {
    for (Index i = 0; i < count_; ++i) {
      if (i % kScoredRows == 0) score(i, std::min(kScoredRows, count_ - i));
      visit(i);
    }
  }

  float* scores(Index i) { return &scores_[i % kScoredRows * score_stride_]; }

  // The `wanted` nearest words, exactly, in ascending order. A tie goes to the lower word.
  const std::int32_t* nearest(Index i, Index wanted);

 private:
  void score(Index first, Index count);
  float reached_by(const float* scores, Index wanted);
  void keep_nearest(const float* descriptor, Index found, Index wanted);

  const Codebook& codebook_;
  Index count_ = 0, pair_stride_, score_stride_;
  Buffer<float> values_, centred_, scores_, spare_;
  Buffer<std::int32_t> pairs_, candidates_;
  float lengths_[kScoredRows] = {};  // of the descriptors, from the codebook's origin
};

// Calls task(batch, first) with each batch of the rows, in parallel.
template <typename Task>
void for_each_batch(const Rows& rows, const Codebook& codebook, int threads, Task&& task) {
  std::vector<std::optional<WordBatch>> batches(threads);
  parallel_for(ceil_div(rows.size(), WordBatch::kRows), threads, [&](Index part, int worker) {
    WordBatch& batch = batches[worker] ? *batches[worker] : batches[worker].emplace(codebook);
    batch.read(rows, part * WordBatch::kRows);
    task(batch, part * WordBatch::kRows);
  });
}

// Both rows are padded with zeros to `stride`.
PINFAST_INLINE float padded_dot(const float* a, const float* b, Index stride) {
  simd::Floats total{};
  for (Index d = 0; d < stride; d += simd::kLanes) total += simd::load(a + d) * simd::load(b + d);
  return simd::sum(total);
}

}  // namespace pinfast
