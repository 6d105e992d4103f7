// The separable filter that turns a level's pixels into its cells, one band of cell rows per task.
#pragma once

#include <algorithm>

#include "kernels/core/parallel.hpp"
#include "kernels/core/tiles.hpp"
#include "kernels/descriptors/dense.hpp"
#include "kernels/descriptors/filter.hpp"

namespace pinfast {

// A band spans about kBandPixels pixel rows, so that one column of it stays in the first cache
// level.
inline constexpr Index kBandPixels = 48, kBandUnit = 8, kMostBandRows = 3 * kBandUnit;
// The run of lanes that belongs to one cell.
inline constexpr int kCellLanes = std::min(simd::kLanes, kCellValues);

// Cell rows [first, first + count), which depend on the pixel rows [top, top + height).
struct Band {
  Index first, count, top, height;
};

// `open_band(band)` returns the band's column filter: given x, that writes kCellValues vectors for
// each cell row, filtered down the pixel columns [x, x + kLanes). `filter_across(from, stride,
// weights, count, sums)` has the form of weighted_sums, and meets a cell's values in adjacent
// lanes.
template <typename OpenBand, typename FilterAcross>
void filter_cells(const Level& level, const Taps& down, const Taps& across, int threads,
                  OpenBand open_band, FilterAcross filter_across) {
  using namespace simd;
  const Index band_rows = std::min(
      kMostBandRows, round_up(ceil_div(kBandPixels * down.size(), level.size.height), kBandUnit));

  parallel_for(ceil_div(down.size(), band_rows), threads, [&](Index task, int) {
    Band band{task * band_rows, std::min(band_rows, down.size() - task * band_rows), 0, 0};
    band.top = down.first[band.first];
    band.height = down.first[band.first + band.count - 1] + down.width - band.top;
    auto filter_down = open_band(band);

    // A line is one of the values of one cell row; `turned` holds pixel columns x lines.
    const Index lines = band.count * kCellValues, stride = round_up(lines, kLanes) + kLanes;
    const Buffer<float> turned(round_up(level.size.width, kLanes) * stride);
    Floats filtered[kMostBandRows * kCellValues + kLanes];
    std::fill_n(filtered + lines, kLanes, Floats{});
    for (Index x = 0; x < level.size.width; x += kLanes) {
      filter_down(x, filtered);
      for (Index line = 0; line < lines; line += kLanes) {
        store_transposed(&turned[x * stride + line], stride,
                         [&](int i) { return filtered[line + i]; });
      }
    }
    for_each_tile<4>(lines, [&](Index first_line, auto vectors) {
      const Matrix<float> cells = level.cells.slice(band.first + first_line / kCellValues, 0);
      const Index remaining = lines - first_line;
      for (Index column = 0; column < across.size(); ++column) {
        Floats sums[vectors];
        filter_across(&turned[across.first[column] * stride + first_line], stride,
                      across.of(column), across.width, sums);
        unroll<vectors * kLanes / kCellLanes>([&](auto piece) {
          constexpr int kLine = piece * kCellLanes;
          if (kLine >= remaining) return;
          store_lanes<kLine % kLanes, kCellLanes>(
              cells[kLine / kCellValues] + column * kCellValues + kLine % kCellValues,
              sums[kLine / kLanes]);
        });
      }
    });
  });
}

}  // namespace pinfast
