// Maps drawn from Gaussians of peak 1, which are sampled at the middles of pixels.
#pragma once

#include "kernels/types.hpp"

namespace pinfast {

// A profile for each centre: row i of `out` is the Gaussian at centres[i].
void gaussian_profiles(const float* centres, double sigma, Matrix<float> out);

// At each pixel, the highest of one Gaussian for each box (x0, y0, x1, y1), whose deviations are
// `scale` times the box's sides. Boxes of no area are dropped, and without any the map is 1.
void draw_boxes(Matrix<const float> boxes, double scale, Matrix<float> map);

}  // namespace pinfast
