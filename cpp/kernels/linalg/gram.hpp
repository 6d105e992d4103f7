// Dot products of every pair of rows, in 16-bit integers.
#pragma once

#include "kernels/core/types.hpp"
#include "kernels/linalg/half.hpp"

namespace pinfast {

// Adds rows * rows^T to the symmetric matrix `gram`; T is Half or float.
// The result is the Gram matrix of the rows as panels.hpp rounds them, so it stays positive
// semi-definite.
template <typename T>
void add_gram(Matrix<const T> rows, Matrix<float> gram, int threads);

}  // namespace pinfast
