// Bottom-up saliency of Itti and Koch, in the form of Walther and Koch (2006).
#pragma once

#include <cstdint>

#include "kernels/core/types.hpp"

namespace pinfast {

// The map has one cell for each square of this many pixels per side, counted from the top left.
inline constexpr Index kIttiKochCell = 16;

// Each row of `pixels` interleaves 1 or 3 channels; floats lie in [0, 1]. `map` has
// ceil_div(side, kIttiKochCell) cells along each side, and is zero where nothing stands out.
void itti_koch(Matrix<const std::uint8_t> pixels, Index channels, Matrix<float> map);
void itti_koch(Matrix<const float> pixels, Index channels, Matrix<float> map);

}  // namespace pinfast
