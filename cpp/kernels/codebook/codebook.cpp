// Lays a Codebook out, and scores a WordBatch against it.
#include <bit>
#include <cmath>
#include <limits>
#include <numeric>

#include "kernels/codebook/word_batch.hpp"

namespace pinfast {
namespace {

using namespace simd;

constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr Index kTileWords = kTileVectors * kLanes;
constexpr Index kMaskWords = 64;  // the bits of a mask, and a multiple of kTileWords
// The words are split into this many groups, whose best scores bound the k-th best of all.
constexpr int kGroups = std::max(16, kLanes), kGroupVectors = kGroups / kLanes;

template <typename T>
Buffer<T> zeros(Index size) {
  Buffer<T> buffer(size);
  std::fill_n(buffer.data(), size, T{});
  return buffer;
}

// Writes row - origin to `centred`, and returns its length.
PINFAST_INLINE float centre(const Codebook& codebook, const float* row, float* centred) {
  Floats squares{};
  for (Index d = 0; d < codebook.stride; d += kLanes) {
    const Floats offset = load(row + d) - load(&codebook.origin[d]);
    store(centred + d, offset);
    squares += offset * offset;
  }
  return std::sqrt(std::max(sum(squares), 1e-30f));
}

// Rounds to int16, after scaling `length` to kWordNorm. Both arrays have a spare vector at the end.
PINFAST_INLINE void quantize(const float* centred, Index half, float length, std::int32_t* pairs) {
  const float steps = kWordNorm / length;
  for (Index d = 0; d < half; d += kLanes) {
    store(pairs + d, pack_pairs(load(centred + d) * steps, load(centred + half + d) * steps));
  }
}

// The scores of kTileRows descriptors against the kTileWords words from `first` on.
PINFAST_INLINE void score_tile(const Codebook& codebook, Index first,
                               Matrix<const std::int32_t> rows, const float* units,
                               Matrix<float> out) {
  Ints sums[kTileRows][kTileVectors] = {};
  const std::int32_t* words = &codebook.pairs[first * rows.cols];
  Index d = 0;
  do {
    Ints word[kTileVectors];
    unroll<kTileVectors>([&](auto v) { word[v] = load<Ints>(words + v * kLanes); });
    unroll<kTileRows>([&](auto r) {
      const Ints pair = splat(rows[r][d]);
      unroll<kTileVectors>([&](auto v) { sums[r][v] = dot_pairs(sums[r][v], word[v], pair); });
    });
    words += kTileWords;
  } while (++d != rows.cols);
  const float* const bias = &codebook.bias[first];
  unroll<kTileRows>([&](auto r) __attribute__((always_inline)) {
    const float unit = units[r];
    unroll<kTileVectors>([&](auto v) {
      store(out[r] + first + v * kLanes, to_floats(sums[r][v]) * unit + load(bias + v * kLanes));
    });
  });
}

}  // namespace

Codebook::Codebook(Matrix<const float> values, Score score)
    : size(values.rows),
      width(values.cols),
      stride(round_up(width, kLanes)),
      padded_size(round_up(size, kMaskWords)),
      half(ceil_div(width, 2)),
      words(zeros<float>(size * stride)),
      origin(stride),
      pairs(zeros<std::int32_t>(padded_size * half)),
      bias(zeros<float>(padded_size)) {
  require(size > 0 && width > 0, "a codebook must not be empty");
  const bool closeness = score == Score::kCloseness;
  for (Index k = 0; k < size; ++k) {
    std::copy_n(values[k], width, &words[k * stride]);
    for (Index d = 0; closeness && d < width; ++d) origin[d] += values[k][d] / size;
  }
  std::vector<float> centred(stride + 2 * kLanes);
  for (Index k = 0; k < size; ++k) {
    const float length = centre(*this, word(k), centred.data());
    longest = std::max(longest, length);
    if (closeness) bias[k] = -0.5f * length * length;
  }
  if (closeness) std::fill(&bias[size], &bias[padded_size], -kInfinity);
  std::vector<std::int32_t> rounded(half + kLanes);
  for (Index k = 0; k < size; ++k) {
    centre(*this, word(k), centred.data());
    quantize(centred.data(), half, longest, rounded.data());
    std::int32_t* column = &pairs[k / kTileWords * kTileWords * half + k % kTileWords];
    for (Index d = 0; d < half; ++d) column[d * kTileWords] = rounded[d];
  }
}

WordBatch::WordBatch(const Codebook& codebook)
    : codebook_(codebook),
      pair_stride_(round_up(codebook.half, kLanes)),
      score_stride_(codebook.padded_size + kGroups),  // keeps the rows in different cache sets
      values_(zeros<float>(kRows * codebook.stride)),
      centred_(zeros<float>(kScoredRows * (codebook.stride + 2 * kLanes))),
      scores_(kScoredRows * score_stride_),
      spare_(codebook.padded_size),
      pairs_(zeros<std::int32_t>(kScoredRows * pair_stride_)),
      candidates_(codebook.padded_size + kLanes) {}

void WordBatch::read(const Rows& rows, Index first) {
  count_ = std::min(kRows, rows.size() - first);
  Index indices[kRows];
  std::iota(indices, indices + count_, first);
  rows.read({indices, indices + count_},
            {values_.data(), count_, codebook_.width, codebook_.stride});
}

void WordBatch::score(Index first, Index count) {
  const Matrix<float> centred{centred_.data(), count, codebook_.stride + 2 * kLanes};
  const Matrix<std::int32_t> pairs{pairs_.data(), count, codebook_.half, pair_stride_};
  const Matrix<float> out{scores_.data(), count, codebook_.padded_size, score_stride_};
  float units[kScoredRows] = {};
  for (Index i = 0; i < count; ++i) lengths_[i] = centre(codebook_, row(first + i), centred[i]);
  for (Index i = 0; i < count; ++i) {
    quantize(centred[i], codebook_.half, lengths_[i], pairs[i]);
    units[i] = lengths_[i] * codebook_.longest * (1 / (kWordNorm * kWordNorm));
  }
  for (Index k = 0; k < codebook_.padded_size; k += kTileWords) {
    for (Index i = 0; i < count; i += kTileRows) {
      score_tile(codebook_, k, pairs.slice(i, kTileRows), units + i, out.slice(i, kTileRows));
    }
  }
}

// A score that at least `wanted` words reach, and not many more.
PINFAST_INLINE float WordBatch::reached_by(const float* scores, Index wanted) {
  if (wanted > kGroups / 2) {
    float* const end = std::copy_n(scores, codebook_.size, spare_.data());
    std::replace_if(spare_.data(), end, [](float score) { return std::isnan(score); }, 0.0f);
    std::nth_element(spare_.data(), end - wanted, end);
    return end[-wanted];
  }
  Floats best[kGroupVectors];
  unroll<kGroupVectors>([&](auto v) { best[v] = splat(-kInfinity); });
  for (Index k = 0; k < codebook_.padded_size; k += 2 * kGroups) {
    unroll<kGroupVectors>([&](auto v) {
      const float* from = scores + k + v * kLanes;
      best[v] = max(best[v], max(load(from), load(from + kGroups)));
    });
  }
  Floats reached = splat(-kInfinity);
  for (const Floats& group : best) {
    Ints as_good = splat(1);
    if (wanted > 1) {
      as_good = Ints{};
      unroll<kGroups>([&](auto g) { as_good -= best[g / kLanes][g % kLanes] >= group; });
    }
    reached = max(reached, as_good >= std::int32_t(wanted) ? group : splat(-kInfinity));
  }
  return largest(reached);
}

// Thins the `found` candidates down by their exact distances, and keeps their order.
void WordBatch::keep_nearest(const float* descriptor, Index found, Index wanted) {
  float* const distances = spare_.data();
  for (Index c = 0; c < found; ++c) {
    const float* word = codebook_.word(candidates_[c]);
    Floats squares{};
    for (Index d = 0; d < codebook_.stride; d += kLanes) {
      const Floats offset = load(descriptor + d) - load(word + d);
      squares += offset * offset;
    }
    distances[c] = sum(squares);
  }
  for (Index c = wanted; c < found; ++c) {
    distances[wanted] = distances[c], candidates_[wanted] = candidates_[c];
    Index worst = 0;
    for (Index j = 1; j <= wanted; ++j) worst = distances[j] >= distances[worst] ? j : worst;
    for (Index j = 0; j < wanted; ++j) {
      distances[j] = distances[j + (j >= worst)], candidates_[j] = candidates_[j + (j >= worst)];
    }
  }
}

const std::int32_t* WordBatch::nearest(Index i, Index wanted) {
  // Each integer is off by at most 1/2, against the other vector's L1 norm, which is at most
  // sqrt(width) times its length. The small terms cover float32's own rounding.
  const float length = lengths_[i % kScoredRows], longest = codebook_.longest;
  const float relative = std::sqrt(float(codebook_.width)) * (1.05f / kWordNorm);
  const float slack = longest * (length * relative + longest * 2e-6f);
  const float* const row_scores = scores(i);
  const Floats threshold = splat(std::max(reached_by(row_scores, wanted) - 2 * slack, -3e38f));

  std::int32_t* end = candidates_.data();
  for (Index k = 0; k < codebook_.padded_size; k += kMaskWords) {
    std::uint64_t bits = 0;
    unroll<kMaskWords / kLanes>([&](auto v) {
      const Floats part = load(row_scores + k + v * kLanes);
      bits |= std::uint64_t{bits_at_least(part, threshold)} << (v * kLanes);
    });
    // Most masks hold one bit at most, and the first is taken without a branch.
    *end = k + std::countr_zero(bits);
    end += bits != 0;
    while (bits &= bits - 1) *end++ = k + std::countr_zero(bits);
  }
  Index found = end - candidates_.data();
  if (found < wanted) {  // the squares overflowed
    std::iota(candidates_.data(), &candidates_[found = codebook_.size], 0);
  }
  if (found > wanted) keep_nearest(row(i), found, wanted);
  return candidates_.data();
}

}  // namespace pinfast
