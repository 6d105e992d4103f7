// Sparse codes: u = argmin |x - B u|^2 / 2 + penalty |u|_1 + ridge |u|^2, for the atoms B.
#pragma once

#include "kernels/codebook/codebook.hpp"
#include "kernels/mixture/codes.hpp"

namespace pinfast {

struct Dictionary {
  explicit Dictionary(Matrix<const float> values);

  const float* products(Index k) const { return &gram[k * gram_stride]; }

  Codebook atoms;
  Index gram_stride;
  Buffer<float> gram;  // B^T B, in rows padded with zeros
};

// Each row's atoms ascend. The log-likelihoods are left empty.
Codes sparse_codes(const Rows& rows, const Dictionary& dictionary, float penalty, float ridge,
                   int threads);

}  // namespace pinfast
