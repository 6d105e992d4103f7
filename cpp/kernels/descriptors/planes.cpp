#include "kernels/descriptors/planes.hpp"

#include <algorithm>
#include <vector>

#include "kernels/core/bytes.hpp"
#include "kernels/core/parallel.hpp"
#include "kernels/core/tiles.hpp"
#include "kernels/descriptors/filter.hpp"

namespace pinfast {
namespace {

using namespace simd;

// The R, G and B of kLanes pixels.
struct Colours {
  Floats red, green, blue;
};

constexpr std::size_t kValuesRead = 4 * kLanes;  // by load_colours, at most

template <int Channels, typename T>
PINFAST_INLINE Colours load_colours(const T* pixels) {
  if constexpr (Channels == 3 && std::is_integral_v<T>) {
    const Ints bytes = load_triples(pixels);
    return {to_floats(bytes & 255), to_floats(bytes >> 8 & 255), to_floats(bytes >> 16 & 255)};
  } else {
    const auto channel = [&](int c) {
      float values[kLanes];
      for (int i = 0; i < kLanes; ++i) values[i] = pixels[i * Channels + c % Channels];
      return load(values);
    };
    return {channel(0), channel(1), channel(2)};
  }
}

// Fills row y of the planes. `values` runs from that row's pixels to the end of the image.
template <int Channels, typename T>
void mix_row(std::span<const T> values, Matrix<const float> mix, const Planes& planes, Index y) {
  constexpr float kUnit = std::is_integral_v<T> ? 1.0f / 255 : 1.0f;
  T padded[kValuesRead];
  for (Index p = 0; p < mix.rows; ++p) {
    const float red = mix[p][0] * kUnit, green = mix[p][1] * kUnit, blue = mix[p][2] * kUnit;
    float* const row = planes[p][y];
    for (Index x = 0, width = planes.size().width; x < width; x += kLanes) {
      std::span<const T> rest = values.subspan(x * Channels);
      if (rest.size() < kValuesRead) [[unlikely]] {
        std::fill(std::ranges::copy(rest, padded).out, std::end(padded), 0);
        rest = padded;
      }
      const Colours colours = load_colours<Channels>(rest.data());
      store(row + x, red * colours.red + green * colours.green + blue * colours.blue);
    }
  }
}

// Makes row y of the planes from row `from` of the pixels.
void mix_row(const Pixels& pixels, Index from, Matrix<const float> mix, const Planes& planes,
             Index y) {
  const Index stride = pixels.size.width * pixels.channels;
  const auto mix_values = [&](const auto* values) {
    const std::span rest(values + from * stride, values + pixels.size.height * stride);
    pixels.channels == 1 ? mix_row<1>(rest, mix, planes, y) : mix_row<3>(rest, mix, planes, y);
  };
  pixels.bytes ? mix_values(pixels.bytes) : mix_values(pixels.floats);
}

// The outputs are padded to whole vectors by repeating the last.
Taps resizing_taps(Index from, Index to) {
  const double factor = double(from) / to;
  std::vector<double> centres(round_up(to, kLanes));
  for (Index i = 0; i < std::ssize(centres); ++i) centres[i] = (std::min(i, to - 1) + 0.5) * factor;
  return triangle_taps(centres, std::max(1.0, factor), from);
}

// Makes kLanes rows of `to`, from `top` on. `from` begins at the first row that they need.
void resize_strip(Matrix<const float> from, const Taps& down, const Taps& across, Index top,
                  Matrix<float> to) {
  const Index padded = round_up(from.cols, kLanes);
  const Buffer<float> rows(kLanes * from.stride), columns(kLanes * padded);
  for (Index y = 0; y < kLanes; ++y) {
    const float* source = from[down.first[top + y] - down.first[top]];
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
  const Index height = pixels.size.height;
  Planes planes(mix.rows, pixels.size);
  parallel_for(ceil_div(height, kTask), threads, [&](Index task, int) {
    for (Index y = task * kTask; y < std::min(height, (task + 1) * kTask); ++y) {
      mix_row(pixels, y, mix, planes, y);
    }
  });
  return planes;
}

Planes mix_and_resize(const Pixels& pixels, Matrix<const float> mix, Size size, int threads) {
  const Taps down = resizing_taps(pixels.size.height, size.height);
  const Taps across = resizing_taps(pixels.size.width, size.width);
  Planes resized(mix.rows, size);
  parallel_for(down.size() / kLanes, threads, [&](Index strip, int) {
    const Index top = strip * kLanes, first = down.first[top];
    const Index height = down.first[top + kLanes - 1] + down.width - first;
    const Planes mixed(mix.rows, {height, pixels.size.width});
    for (Index y = 0; y < height; ++y) mix_row(pixels, first + y, mix, mixed, y);
    for (Index p = 0; p < mix.rows; ++p) resize_strip(mixed[p], down, across, top, resized[p]);
  });
  return resized;
}

Planes resize(const Planes& image, Size size, int threads) {
  const Taps down = resizing_taps(image.size().height, size.height);
  const Taps across = resizing_taps(image.size().width, size.width);
  const Index strips = down.size() / kLanes;
  Planes resized(image.count(), size);
  parallel_for(image.count() * strips, threads, [&](Index task, int) {
    const Index plane = task / strips, top = task % strips * kLanes, first = down.first[top];
    resize_strip(image[plane].slice(first, image.size().height - first), down, across, top,
                 resized[plane]);
  });
  return resized;
}

}  // namespace pinfast
