// Pooling for the encoders built on a codebook. Each function pools by cell, joins the cells of
// each region (`regions` is regions x cells) and writes a row of `out` for each map and region. A
// region without weight gives zeros.
#pragma once

#include "kernels/codebook/codebook.hpp"
#include "kernels/mixture/moments.hpp"

namespace pinfast {

// With patch weights a and codes u: sum(a u) / sum(a).
void pool_mean(const CodesView& codes, const Pooling& pooling, Matrix<const bool> regions,
               Matrix<float> out);

// max(a u) over the patches with a > 0. A word that a patch does not use counts as 0.
void pool_max(const CodesView& codes, const Pooling& pooling, Matrix<const bool> regions,
              Matrix<float> out);

// VLAD: for each word, sum(a (x - word)) over the descriptors nearest to it, divided by the sum of
// all a. `words` gives each descriptor's nearest, or is empty if they are yet to be found.
void pool_residuals(const Rows& rows, const Codebook& codebook, std::span<const std::int32_t> words,
                    const Pooling& pooling, Matrix<const bool> regions, Matrix<float> out,
                    int threads);

}  // namespace pinfast
