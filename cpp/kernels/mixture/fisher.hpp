// Fisher vectors from moments. With T = sum a and deviations s, component k of weight w gives
//   weight block      (count / T - w) / sqrt(w)
//   mean block        first / (s T sqrt(w))
//   deviation block   (second / s^2 - count) / (T sqrt(2 w))
// laid out as [all weight blocks, if asked for | all mean blocks | all deviation blocks].
#pragma once

#include "kernels/mixture/moments.hpp"

namespace pinfast {

// `regions` is regions x cells, non-zero where the region holds the cell. Row map * regions +
// region of `out` gets that region's vector, or zeros if it has no weight.
void fisher_vectors(const Mixture& mixture, MomentsView moments, Matrix<const bool> regions,
                    bool weight_block, Matrix<float> out, int threads);

}  // namespace pinfast
