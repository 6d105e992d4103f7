// A linear support vector machine on many examples of few features, solved for its weights:
//   minimise |w|^2 / 2 + sum_i C_i loss(1 - y_i (w . x_i + bias)),
// where the loss is max(0, u) or its square.
#pragma once

#include "kernels/core/types.hpp"

namespace pinfast {

// `features` holds one feature per row, and `signed_costs` y_i C_i, with both signs among them; a
// zero leaves the example out. `model` holds the weights and then the bias, and is moved from
// where it stands. Returns whether the duality gap fell below `tolerance` times the objective.
bool solve_primal_svm(Matrix<const float> features, const float* signed_costs, bool squared,
                      double* model, double tolerance);

}  // namespace pinfast
