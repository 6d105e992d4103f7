// The retrieval step of nearest-neighbour saliency (Marchesotti et al., 2009).
#pragma once

#include <span>

#include "kernels/core/types.hpp"

namespace pinfast {

// Annotated images. An image's own vector is the sum of its foreground and its background.
struct ImageBank {
  Matrix<const std::uint16_t> foregrounds, backgrounds;  // float16
  Matrix<const std::uint64_t> signs;                     // a bit for each value of the own vector
  std::span<const float> norms;                          // L1, of the own vector
};

// Sums the foregrounds and the backgrounds of the `count` candidates nearest to `query` by cosL1,
// into the two rows of `sums`. Only the `shortlist` candidates whose signs agree best with the
// query's are compared in full, which spares reading the whole bank for each image.
void sum_neighbours(const ImageBank& bank, std::span<const Index> candidates,
                    std::span<const float> query, std::span<const std::uint64_t> query_signs,
                    Index shortlist, Index count, Matrix<float> sums);

}  // namespace pinfast
