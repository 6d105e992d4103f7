// Linear models under an L1 penalty, with a free bias.
#pragma once

#include "kernels/core/types.hpp"

namespace pinfast {

// Minimise sum_i weight_i loss(target_i, w . h_i + bias) + penalty |w|_1, where the loss is
// (target - score)^2 / 2, or logistic with targets of +-1.
struct L1Problem {
  Matrix<const float> features;  // one feature per row, so h_i is column i
  const float* targets;
  const float* weights;
  const bool* allowed;  // per feature; the others stay at zero
  double penalty;
  bool logistic;
};

// Proximal Newton steps on a growing working set, until no gradient violates optimality by more
// than `tolerance` times the penalty, or the objective stalls. `model` is w followed by the bias:
// it holds the start and receives the solution. Returns whether it converged.
bool solve_l1_problem(const L1Problem& problem, double* model, double tolerance);

}  // namespace pinfast
