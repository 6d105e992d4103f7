// The tree-structured self-organising map: its search, and the pixel statistics that it is fed.
#pragma once

#include <span>

#include "kernels/types.hpp"

namespace pinfast {

// A unit has this many children along each side.
inline constexpr Index kSomBranching = 4;

// Replaces each point's best unit on the level above by its best on this one, whose `units` form a
// square in reading order. It is sought among the children of that parent and of its 4 neighbours.
void descend_som(Matrix<const float> points, Matrix<const float> units, std::span<Index> best);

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
