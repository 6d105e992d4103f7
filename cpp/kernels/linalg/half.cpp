#include "kernels/linalg/half.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <utility>
#include <vector>

#include "kernels/core/parallel.hpp"
#include "kernels/core/simd.hpp"

namespace pinfast {
namespace {

using namespace simd;

constexpr Index kPanel = 1024;         // columns at a time
constexpr Index kChunk = 128;          // rows at a time; a chunk's panel stays in L2
constexpr int kWide = kRegisters / 8;  // with kTall, a tile fills 3/4 of the registers
constexpr int kTall = 6;
constexpr std::uint32_t kAllLanes = (1u << kLanes) - 1;

constexpr Index kAhead = 1536 / kLanes;  // vectors between a prefetch and its use
constexpr Index kMostPanels = 48;        // of all rows together, in one pass over the stored rows

// The first column of each vector in which some row is not zero. The others add nothing to a dot
// product, and a small image leaves more than half of its Fisher vector empty.
std::vector<Index> used_columns(Matrix<const float> rows) {
  std::vector<Index> columns(ceil_div(rows.cols, kLanes) + kAhead);
  Index count = 0;
  for (Index k = 0; k < rows.cols; k += kLanes) {
    bool used = false;
    for (Index j = 0; j < rows.rows && !used; ++j) {
      const Floats sizes = abs(load_first(rows[j] + k, rows.cols - k));
      used = bits_at_least(Floats{}, sizes) != kAllLanes;
    }
    columns[count] = k;
    count += used;
  }
  columns.resize(count);
  return columns;
}

// Adds the dot products of up to kWide stored rows and `Count` rows, which hold only the vectors at
// `columns`. Each lane sums its own columns, so the result does not depend on the tiling. The
// columns are followed by at least kAhead more, which may lie outside the matrix, to be prefetched.
template <int Count>
void add_dot_tile(Matrix<const Half> stored, std::span<const Index> columns,
                  Matrix<const float> rows, Matrix<float> products) {
  const Half* left[kWide];
  for (int i = 0; i < kWide; ++i) left[i] = stored[std::min<Index>(i, stored.rows - 1)];
  Floats sums[Count][kWide] = {};
  const auto step = [&](Index v, Index count) __attribute__((always_inline)) {
    const Index column = columns[v], later = columns.data()[v + kAhead] * sizeof(Half);
    Floats values[kWide];
    unroll<kWide>([&](auto i) {
      __builtin_prefetch(reinterpret_cast<void*>(std::uintptr_t(left[i]) + later), 0, 2);
      values[i] = load_first(left[i] + column, count);
    });
    unroll<Count>([&](auto j) {
      const Floats right = load(rows[j] + v * kLanes);
      unroll<kWide>([&](auto i) { sums[j][i] += values[i] * right; });
    });
  };
  const Index rest = stored.cols - columns.back(), whole = std::ssize(columns) - (rest < kLanes);
  for (Index v = 0; v < whole; ++v) step(v, kLanes);
  if (rest < kLanes) step(whole, rest);
  unroll<Count>([&](auto j) {
    const Floats totals = sum_each(sums[j]);
    for (Index i = 0; i < stored.rows; ++i) products[i][j] += totals[i];
  });
}

// Adds the dot products over some panels, each given by its used columns.
void add_dot_panels(Matrix<const Half> stored, std::span<const std::span<const Index>> panels,
                    Matrix<const float> rows, Matrix<float> packed, Matrix<float> products) {
  for (Index j = 0; j < rows.rows; ++j) {
    const float* next = rows[std::min(j + 1, rows.rows - 1)];
    float* to = packed[j];
    for (const auto columns : panels) {
      for (const Index k : columns) {
        __builtin_prefetch(next + k, 0, 3);
        store(std::exchange(to, to + kLanes), load_first(rows[j] + k, rows.cols - k));
      }
    }
  }
  for (Index i = 0; i < stored.rows; i += kWide) {
    const auto left = stored.slice(i, std::min<Index>(kWide, stored.rows - i));
    for (Index j = 0; j < rows.rows; j += kTall) {
      const Matrix<float> tile{products[i] + j, left.rows, kTall, products.stride};
      unroll<kTall>([&](auto last) {
        if (last + 1 != std::min<Index>(kTall, rows.rows - j)) return;
        Matrix<const float> right = packed.slice(j, last + 1);
        for (const auto columns : panels) {
          add_dot_tile<last + 1>(left, columns, right, tile);
          right.data += columns.size() * kLanes;
        }
      });
    }
  }
}

// `dot_rows` for up to kChunk rows. Few rows wait for memory, which is fastest in long runs, so
// they take several panels in each pass.
void dot_chunk(Matrix<const Half> stored, Matrix<const float> rows, Matrix<float> products) {
  std::vector<Index> used = used_columns(rows);
  const Index count = std::ssize(used);
  // After the last column, prefetching goes on with the next tile's stored rows.
  for (Index v = 0; count && v < kAhead; ++v) used.push_back(used[v] + kWide * stored.stride);
  std::vector<std::span<const Index>> panels;
  for (const Index *first = used.data(), *end = first + count; first < end;) {
    panels.emplace_back(first, std::lower_bound(first, end, round_up(*first + 1, kPanel)));
    first += panels.back().size();
  }
  // A copy of the panels, since rows a power of two apart would share a few cache sets.
  const Index run = std::max<Index>(1, kMostPanels / rows.rows), width = run * kPanel + kLanes;
  const Buffer<float> copy(rows.rows * width);
  for (Index i = 0; i < stored.rows; ++i) std::fill_n(products[i], rows.rows, 0.0f);
  for (Index first = 0; first < std::ssize(panels); first += run) {
    add_dot_panels(stored,
                   std::span(panels).subspan(first, std::min(run, std::ssize(panels) - first)),
                   rows, {copy.data(), rows.rows, width}, products);
  }
}

// `strip` holds kWide vectors for each column of `factors`.
void add_combination_tile(Matrix<const float> factors, const float* strip, Matrix<float> sums) {
  const float* left[kTall];
  for (int j = 0; j < kTall; ++j) left[j] = factors[std::min<Index>(j, factors.rows - 1)];
  Floats tile[kTall][kWide] = {};
  for (Index i = 0; i < factors.cols; ++i, strip += kWide * kLanes) {
    unroll<kTall>([&](auto j) {
      unroll<kWide>([&](auto v) { tile[j][v] += left[j][i] * load(strip + v * kLanes); });
    });
  }
  unroll<kTall>([&](auto j) {
    unroll<kWide>([&](auto v) {
      const Index count = sums.cols - v * kLanes;
      if (j >= sums.rows || count <= 0) return;
      float* to = sums[j] + v * kLanes;
      store_first(to, load_first(to, count) + tile[j][v], count);
    });
  });
}

}  // namespace

void convert(std::span<const float> from, Half* to, float factor) {
  const Index size = std::ssize(from), whole = size - size % kLanes;
  for (Index i = 0; i < whole; i += kLanes) store(to + i, narrow(load(&from[i]) * factor));
  if (whole == size) return;
  const Halves rest = narrow(load_first(&from[whole], size - whole) * factor);
  std::memcpy(to + whole, &rest, sizeof(Half) * (size - whole));
}

float convert_scaled(std::span<const float> from, Half* to) {
  // The bits of magnitudes are ordered as those are, with infinity and NaN above all others.
  Ints peaks{};
  for (Index i = 0, size = std::ssize(from); i < size; i += kLanes) {
    const Ints bits = Ints(abs(load_first(&from[i], size - i)));
    peaks = peaks > bits ? peaks : bits;
  }
  require(bits_at_least(splat(std::numeric_limits<float>::max()), Floats(peaks)) == kAllLanes,
          "vectors contains NaN, infinity or a value too large for float32");
  int exponent;
  std::frexp(largest(Floats(peaks)), &exponent);
  const float scale = std::ldexp(1.0f, std::max(exponent - 8, -126));
  convert(from, to, 1 / scale);
  return scale;
}

void convert(std::span<const Half> from, float* to) {
  const Index size = std::ssize(from);
  for (Index i = 0; i < size; i += kLanes) {
    store_first(to + i, load_first(&from[i], size - i), size - i);
  }
}

void dot_rows(Matrix<const Half> stored, Matrix<const float> rows, Matrix<float> products,
              int threads) {
  const Index height = std::clamp<Index>(ceil_div(stored.rows, threads), 1, 2 * kChunk);
  const Index across = ceil_div(rows.rows, kChunk);
  parallel_for(ceil_div(stored.rows, height) * across, threads, [&](Index task, int) {
    const Index top = task / across * height, first = task % across * kChunk;
    const auto left = stored.slice(top, std::min(height, stored.rows - top));
    const auto right = rows.slice(first, std::min(kChunk, rows.rows - first));
    dot_chunk(left, right, {products[top] + first, left.rows, right.rows, products.stride});
  });
}

void add_combinations(Matrix<const float> factors, Matrix<const Half> stored, Matrix<float> sums,
                      int threads) {
  constexpr Index kStrip = kWide * kLanes, kWidth = kPanel / 2, kRowsAhead = 6;
  parallel_for(ceil_div(stored.cols, kWidth), threads, [&](Index task, int) {
    const Index start = task * kWidth, width = std::min(kWidth, stored.cols - start);
    Buffer<float> strips(kChunk * kWidth);
    for (Index top = 0; top < stored.rows; top += kChunk) {
      const Index height = std::min(kChunk, stored.rows - top);
      for (Index i = 0; i < height; ++i) {
        const Half* later = stored[std::min(top + i + kRowsAhead, stored.rows - 1)] + start;
        for (Index k = 0; k < round_up(width, kStrip); k += kLanes) {
          __builtin_prefetch(later + std::min(k, width), 0, 2);
          store(&strips[k / kStrip * kStrip * kChunk + i * kStrip + k % kStrip],
                k < width ? load_first(stored[top + i] + start + k, width - k) : Floats{});
        }
      }
      for (Index k = 0; k < width; k += kStrip) {
        for (Index j = 0; j < sums.rows; j += kTall) {
          const Index count = std::min<Index>(kTall, sums.rows - j);
          add_combination_tile({factors[j] + top, count, height, factors.stride},
                               &strips[k * kChunk],
                               {sums[j] + start + k, count, width - k, sums.stride});
        }
      }
    }
  });
}

}  // namespace pinfast
