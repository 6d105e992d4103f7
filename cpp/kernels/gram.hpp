// Dot products of every pair of rows, in 16-bit integers.
#pragma once

#include "kernels/half.hpp"
#include "kernels/types.hpp"

namespace pinfast {

// Adds rows * rows^T to the symmetric matrix `gram`; T is Half or float.
//
// Each run of 1,024 values is rounded to integers whose norm is 32,700. By Cauchy-Schwarz no sum
// then leaves int32, and the rounding, 3e-4 of a typical value, is about that of float16. The
// result is the Gram matrix of the rounded rows, so it stays positive semi-definite.
template <typename T>
void add_gram(Matrix<const T> rows, Matrix<float> gram, int threads);

}  // namespace pinfast
