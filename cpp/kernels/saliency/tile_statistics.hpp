// The pixel statistics on which the self-organising map is trained.
#pragma once

#include "kernels/core/types.hpp"

namespace pinfast {

inline constexpr Index kColourBins = 256, kEdgeDirections = 8;

struct TileStatistics {
  Index rows, cols;  // of tiles, both even
  float* colours;    // [row / 2][col / 2][16 hues x 4 saturations x 4 values]: pixel counts
  float* edges;      // [row][col][direction]: sums of the gradient's length
  float* corners;    // [row][col]: the smaller eigenvalue of the gradients' second moments
};

// Cuts rows of interleaved pixels into tiles, and reads every `step`-th pixel in both directions.
template <typename Pixel>
void tile_statistics(Matrix<const Pixel> pixels, Index channels, Index step, TileStatistics out);

}  // namespace pinfast
