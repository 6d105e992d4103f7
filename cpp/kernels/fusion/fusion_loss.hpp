// The cross-entropy of a weighted sum of scores, and its gradient. For row i and class c,
//   logit[i][c] = offset[c] + sum_j weight[j][c] * score[j][i][c].
#pragma once

#include <span>

#include "kernels/core/types.hpp"

namespace pinfast {

struct FusionProblem {
  Matrix<const float> scores;   // (sources * n) x C, one source after another
  Matrix<const float> targets;  // n x C probabilities
  Matrix<const float> costs;    // what each term counts: n x 1 under a softmax, otherwise n x C
  bool softmax;                 // over the classes of a row; otherwise one sigmoid per class
};

// Sums the loss over `rows`. `parameters` and `gradient` are (sources + 1) x C, the offsets last.
double fusion_loss(const FusionProblem& problem, std::span<const Index> rows,
                   Matrix<const float> parameters, Matrix<double> gradient, int threads);

}  // namespace pinfast
