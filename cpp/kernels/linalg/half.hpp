// Matrices stored as float16: conversion, and products that read them without a float32 copy.
#pragma once

#include <cstdint>
#include <span>

#include "kernels/core/types.hpp"

namespace pinfast {

using Half = std::uint16_t;  // the bits of an IEEE float16

void convert(std::span<const float> from, Half* to, float factor = 1);
void convert(std::span<const Half> from, float* to);

// Converts the values divided by the power of two that brings the largest into [128, 256), and
// returns that power. Throws std::invalid_argument if a value is NaN or infinite.
float convert_scaled(std::span<const float> from, Half* to);

// products[i][j] = stored[i] . rows[j], for finite stored values
void dot_rows(Matrix<const Half> stored, Matrix<const float> rows, Matrix<float> products,
              int threads);

// sums[j] += sum over i of factors[j][i] * stored[i]
void add_combinations(Matrix<const float> factors, Matrix<const Half> stored, Matrix<float> sums,
                      int threads);

}  // namespace pinfast
