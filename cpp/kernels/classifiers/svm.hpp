// The dual of a support vector machine on a kernel matrix K.
//
// With labels y = +-1 and coefficients a = y * alpha, the scores are K a + bias, and a minimises
//   0.5 a^T (K + R) a - y^T a,   subject to sum(a) = 0 and each a_i within its bounds.
//
//   loss            bounds on y_i a_i   R_ii
//   hinge           [0, C_i]            0
//   squared hinge   [0, inf)            1 / (2 C_i)
//   squared error   none                1 / (2 C_i)
#pragma once

#include <vector>

#include "kernels/core/types.hpp"

namespace pinfast {

enum class Loss { kHinge, kSquaredHinge, kSquaredError };

// Solves one problem after another on one symmetric kernel matrix, reusing its memory. In
// `signed_costs`, y_i C_i, a zero leaves the example out: that is how folds share a matrix.
class DualSolver {
 public:
  struct Result {
    double bias;
    bool converged;
  };

  struct Progress {
    double duality_gap = 0, objective = 0;
  };

  DualSolver(Matrix<const float> kernel, Loss loss);

  // Sequential minimal optimisation with the second-order choice of pairs (Fan, Chen and Lin
  // 2005), until no pair violates optimality by more than `tolerance`. `coefficients` holds zeros
  // or an earlier solution, under any costs, and receives the new one.
  Result solve(const float* signed_costs, double* coefficients, float tolerance = 1e-3f,
               Index max_steps = 1'000'000);

  // After `solve`, K a without the bias at any row, left out or not.
  float score(Index row) const { return labels_[row] - residuals_[row] - ridge_term(row); }

  // Coordinate descent on these examples as a block of a larger problem, without sum(a) = 0.
  // `scores` are those of the whole model. Returns the block's shares of the duality gap and of the
  // primal objective, as they were before it moved.
  Progress descend(const float* signed_costs, const float* scores, double* coefficients,
                   int sweeps);

 private:
  struct Extremes {
    Index rising;  // the example with the largest residual among those that may rise
    float highest, lowest;
  };

  void set_up(const float* signed_costs, double* coefficients);
  void mark_bounds(Index i);
  void recompute_residuals();
  void subtract_row(Index i, float factor);
  Extremes move_pair(Index i, Index j, float step);
  Index best_partner(Index i) const;
  double bias(Extremes extremes) const;
  float ridge_term(Index i) const { return ridges_[i] * static_cast<float>(coefficients_[i]); }

  Matrix<const float> kernel_;
  Loss loss_;
  Index size_;
  double* coefficients_ = nullptr;
  std::vector<float> diagonal_, labels_, lower_, upper_, ridges_;
  // Padded to whole vectors. Residuals are y - (K + R) a; a bar is 0, or infinity where the
  // coefficient cannot move that way.
  std::vector<float> residuals_, curvatures_, rise_bars_, fall_bars_;
};

}  // namespace pinfast
