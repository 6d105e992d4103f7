#include "kernels/descriptors/planes.hpp"

#include <algorithm>
#include <vector>

#include "kernels/core/parallel.hpp"
#include "kernels/core/tiles.hpp"
#include "kernels/descriptors/filter.hpp"

namespace pinfast {
namespace {

using namespace simd;

template <typename T, int Channels>
void mix_row(const T* __restrict pixels, Index width, const float* mix, float* __restrict out) {
  constexpr float kUnit = std::is_integral_v<T> ? 1.0f / 255 : 1.0f;
  const float red = mix[0] * kUnit, green = mix[1] * kUnit, blue = mix[2] * kUnit;
  for (Index x = 0; x < width; ++x) {
    const T* pixel = pixels + x * Channels;
    if constexpr (Channels == 1) {
      out[x] = (red + green + blue) * pixel[0];
    } else {
      out[x] = red * pixel[0] + green * pixel[1] + blue * pixel[2];
    }
  }
}

template <typename T>
void mix_row(const T* pixels, Index width, Index channels, const float* mix, float* out) {
  const auto mixer = channels == 1 ? mix_row<T, 1> : mix_row<T, 3>;
  mixer(pixels, width, mix, out);
}

// The outputs are padded to whole vectors by repeating the last.
Taps resizing_taps(Index from, Index to) {
  const double factor = double(from) / to;
  std::vector<double> centres(round_up(to, kLanes));
  for (Index i = 0; i < std::ssize(centres); ++i) centres[i] = (std::min(i, to - 1) + 0.5) * factor;
  return triangle_taps(centres, std::max(1.0, factor), from);
}

// Makes kLanes rows of `to`, from `top` on.
void resize_strip(Matrix<const float> from, const Taps& down, const Taps& across, Index top,
                  Matrix<float> to) {
  const Index padded = round_up(from.cols, kLanes);
  const Buffer<float> rows(kLanes * from.stride), columns(kLanes * padded);
  for (Index y = 0; y < kLanes; ++y) {
    const float* source = from[down.first[top + y]];
    for_each_tile<4>(from.cols, [&](Index x, auto vectors) {
      Floats sums[vectors];
      weighted_sums(source + x, from.stride, down.of(top + y), down.width, sums);
      unroll<vectors>([&](auto v) { store(&rows[y * from.stride + x + v * kLanes], sums[v]); });
    });
  }
  for (Index x = 0; x < padded; x += kLanes) {
    store_transposed(&columns[x * kLanes], kLanes,
                     [&](int y) { return load(&rows[y * from.stride + x]); });
  }
  for (Index x = 0; x < to.cols; x += kLanes) {
    Floats sums[kLanes] = {};
    for (Index j = 0; j < across.width; ++j) {
      unroll<kLanes>([&](auto i) {
        sums[i] += across.of(x + i)[j] * load(&columns[(across.first[x + i] + j) * kLanes]);
      });
    }
    store_transposed(to[top] + x, to.stride, [&](int i) { return sums[i]; });
  }
}

}  // namespace

// Rows lie an odd number of cache lines apart, so that a column spreads over the whole cache.
Planes::Planes(Index count, Size size)
    : count_(count),
      stride_((ceil_div(size.width, 16) | 1) * 16),
      plane_size_(round_up(size.height, kLanes) * stride_),
      size_(size),
      values_(count * plane_size_) {}

Planes mix_channels(const Pixels& pixels, Matrix<const float> mix, int threads) {
  constexpr Index kTask = 64;
  const auto [height, width] = pixels.size;
  Planes planes(mix.rows, pixels.size);
  parallel_for(ceil_div(height, kTask), threads,
               [&, height = height, width = width](Index task, int) {
                 for (Index y = task * kTask; y < std::min(height, (task + 1) * kTask); ++y) {
                   const Index start = y * width * pixels.channels;
                   for (Index p = 0; p < mix.rows; ++p) {
                     float* row = planes[p][y];
                     store(row + (width - 1) / kLanes * kLanes, Floats{});
                     if (pixels.bytes) {
                       mix_row(pixels.bytes + start, width, pixels.channels, mix[p], row);
                     } else {
                       mix_row(pixels.floats + start, width, pixels.channels, mix[p], row);
                     }
                   }
                 }
               });
  return planes;
}

Planes resize(const Planes& image, Size size, int threads) {
  const Taps down = resizing_taps(image.size().height, size.height);
  const Taps across = resizing_taps(image.size().width, size.width);
  const Index strips = down.size() / kLanes;
  Planes resized(image.count(), size);
  parallel_for(image.count() * strips, threads, [&](Index task, int) {
    const Index plane = task / strips;
    resize_strip(image[plane], down, across, task % strips * kLanes, resized[plane]);
  });
  return resized;
}

}  // namespace pinfast
