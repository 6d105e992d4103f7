// Images as separate planes of floats: conversion from interleaved pixels, and resizing.
#pragma once

#include <span>

#include "kernels/core/types.hpp"

namespace pinfast {

struct Size {
  Index height = 0;
  Index width = 0;
  bool operator==(const Size&) const = default;
};

// Row-major pixels of 1 or 3 interleaved channels.
struct Pixels {
  const std::uint8_t* bytes;  // either this, with 255 for white,
  const float* floats;        // or this, with 1
  Size size;
  Index channels;
};

// Each row can be read in whole vectors: the values past its end are finite and mean nothing.
class Planes {
 public:
  Planes() = default;
  Planes(Index count, Size size);

  Index count() const { return count_; }
  Size size() const { return size_; }
  Matrix<float> operator[](Index plane) const {
    return {&values_[plane * plane_size_], size_.height, size_.width, stride_};
  }

 private:
  Index count_ = 0, stride_ = 0, plane_size_ = 0;
  Size size_;
  Buffer<float> values_;
};

// Plane p is mix[p] . (R, G, B); grey pixels count as R = G = B.
Planes mix_channels(const Pixels& pixels, Matrix<const float> mix, int threads);

// Bilinear, with the triangle widened by the factor of shrinking so that nothing aliases.
Planes resize(const Planes& image, Size size, int threads);

// Both of these, a strip at a time, so that the planes of the pixels' size stay in cache.
Planes mix_and_resize(const Pixels& pixels, Matrix<const float> mix, Size size, int threads);

}  // namespace pinfast
