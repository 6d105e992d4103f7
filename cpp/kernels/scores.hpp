// Arithmetic on matrices of class scores, in float64. NumPy would take a pass for each step, and
// pay for each short row anew.
#pragma once

#include <span>

#include "kernels/types.hpp"

namespace pinfast {

// Each row becomes exp(score), or with `sigmoids` 1 / (1 + exp(-score)), divided by its sum. T is
// float or double, here and below.
template <typename T>
void probabilities(Matrix<const T> scores, bool sigmoids, Matrix<double> out);

// -log(1 + exp(-score))
void log_sigmoids(std::span<const double> scores, double* out);

// out[i][c] = the sum over sources j of weights[j][i][c] * scores[j][i][c], with the sources
// stacked along the rows. A source's lone row or column of weights serves for all.
template <typename T>
void weighted_sum(Matrix<const T> scores, Matrix<const double> weights, Matrix<double> out);

}  // namespace pinfast
