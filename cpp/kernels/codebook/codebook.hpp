// A set of words, laid out for scoring descriptors against all of them at once.
#pragma once

#include <vector>

#include "kernels/core/types.hpp"

namespace pinfast {

enum class Score {
  kProduct,    // x . word
  kCloseness,  // -|x - word|^2 / 2, up to a term that depends on x alone
};

// Words and descriptors are rounded to int16 vectors of length kWordNorm, so that all the scores
// are one integer product: twice as fast as float32, and with a known bound on its error. Whatever
// must be exact is then computed in float32 for the few words that matter.
inline constexpr float kWordNorm = 32000;

struct Codebook {
  Codebook(Matrix<const float> values, Score score);

  const float* word(Index k) const { return &words[k * stride]; }

  Index size, width;
  Index stride, padded_size;   // in whole vectors, and in whole tiles
  Index half;                  // an int32 holds the values of dimensions d and half + d
  Buffer<float> words;         // rows padded with zeros
  std::vector<float> origin;   // closeness is measured from the words' mean, so it does not cancel
  Buffer<std::int32_t> pairs;  // [tile of words][d][word in the tile]
  Buffer<float> bias;          // by word; for closeness, the padding is infinitely far away
  float longest = 0;           // the length of the word farthest from the origin
};

}  // namespace pinfast
