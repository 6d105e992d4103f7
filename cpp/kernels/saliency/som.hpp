// The search of a tree-structured self-organising map.
#pragma once

#include <span>

#include "kernels/core/types.hpp"

namespace pinfast {

// A unit has this many children along each side.
inline constexpr Index kSomBranching = 4;

// Replaces each point's best unit on the level above by its best on this one, whose `units` form a
// square in reading order. It is sought among the children of that parent and of its 4 neighbours.
void descend_som(Matrix<const float> points, Matrix<const float> units, std::span<Index> best);

}  // namespace pinfast
