// The Fisher vector of each patch alone, which is never stored. With u = (x - mean) / deviation, a
// component of weight w and posterior g gives the block
//   g / sqrt(w) * [u, (u^2 - 1) / sqrt(2), 1],
// and the other components give zeros.
#pragma once

#include <span>

#include "kernels/mixture/codes.hpp"

namespace pinfast {

struct PatchVectors {
  const Mixture& mixture;
  Matrix<const float> points;
  CodesView codes;
  std::span<const Index> rows;  // the patches in use; all results follow this order
  float cutoff;                 // smaller posteriors are skipped

  Index size() const { return std::ssize(rows); }
  Index block_length() const { return 2 * mixture.width() + 1; }
};

// Each patch's L2 norm, and its product with each of some models, given as
// [component][model][block].
void patch_products(const PatchVectors& patches, const float* models, Matrix<float> products,
                    std::span<float> norms);

// For each column of `factors`, the sum of the patches' vectors times it, as
// [component][column][block].
void patch_sums(const PatchVectors& patches, Matrix<const float> factors, float* sums);

// cosL1 between each window's summed vector and each model, laid out as above. Window i holds the
// patches [starts[i], starts[i + 1]).
void window_similarities(const PatchVectors& patches, std::span<const Index> starts,
                         const float* models, Matrix<float> similarities);

}  // namespace pinfast
