// Reduces the distances from each query to all references to one number (the PinView report,
// section 4), either from a matrix of them or block by block from the vectors.
#pragma once

#include <span>

#include "kernels/core/types.hpp"

namespace pinfast {

struct Reduction {
  enum class Kind {
    kth_nearest,   // the k-th smallest d, or the largest if there are fewer
    share_within,  // the share of d <= r, averaged over the radii
    mean_kernel,   // the weighted mean of 1 - d / 2 (eq. 13 with its sign corrected, and eq. 15)
    mean_exp,      // the mean of exp(-beta d) (eq. 14)
  };
  Kind kind;
  Index k = 1;
  float beta = 0;
  std::span<const float> radii;
  std::span<const float> weights;  // one for each reference
  // If not empty, the queries are the references, and each ignores those of its own group.
  std::span<const Index> groups;
};

// Both write one value for each query, and return the largest distance that was not ignored.
float reduce_distances(const Reduction& reduction, Matrix<const float> distances,
                       std::span<double> out, int threads);
float reduce_cos_l1(const Reduction& reduction, Matrix<const float> queries,
                    Matrix<const float> references, std::span<double> out, int threads);

}  // namespace pinfast
