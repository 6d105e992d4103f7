#include "kernels/descriptors/dense.hpp"

#include <algorithm>
#include <limits>

namespace pinfast {
namespace {

bool exceeds(Size a, Size b) { return a.width > b.width || a.height > b.height; }

}  // namespace

// Cell j of patch i has its centre at i step + (j + 1/2) patch_size / 4: a whole number of eighths.
GridAxis::GridAxis(Index length, Index patch_size, Index step) {
  require(length >= patch_size, "a level is smaller than a patch");
  patches.resize((length - patch_size) / step + 1);
  const auto eighths = [&](Index patch, int cell) {
    return 2 * kCellsPerSide * patch * step + (2 * cell + 1) * patch_size;
  };
  // Merges the four ascending sequences; next[j] is the first patch whose cell j is unplaced.
  const Index count = std::ssize(patches);
  std::array<Index, kCellsPerSide> next{};
  while (next.back() < count) {
    Index lowest = std::numeric_limits<Index>::max();
    for (int j = 0; j < kCellsPerSide; ++j) {
      if (next[j] < count) lowest = std::min(lowest, eighths(next[j], j));
    }
    for (int j = 0; j < kCellsPerSide; ++j) {
      if (next[j] < count && eighths(next[j], j) == lowest) {
        patches[next[j]++][j] = std::ssize(centres);
      }
    }
    centres.push_back(lowest / (2.0 * kCellsPerSide));
  }
}

DenseRows::DenseRows(Grid grid) : grid_(std::move(grid)) {
  require(grid_.patch_size >= kCellsPerSide && grid_.step >= 1 && !grid_.levels.empty(),
          "the grid needs patches of 4 pixels or more, a positive step and a level");
  Index values = 0;
  for (const Size size : grid_.levels) {
    Level level{size,
                std::ranges::count(grid_.mirrored, std::ssize(levels_)) > 0,
                GridAxis(size.height, grid_.patch_size, grid_.step),
                GridAxis(size.width, grid_.patch_size, grid_.step),
                size_,
                {}};
    if (level.mirrored) {
      for (auto& cells : level.across.patches) std::ranges::reverse(cells);
    }
    level.cells = {nullptr, std::ssize(level.down.centres),
                   std::ssize(level.across.centres) * kCellValues};
    values += level.cells.rows * level.cells.cols;
    size_ += std::ssize(level.down.patches) * std::ssize(level.across.patches);
    levels_.push_back(std::move(level));
  }
  require(size_ <= std::numeric_limits<std::int32_t>::max(), "too many patches");
  // One allocation for all levels, which the allocator then keeps for the next image.
  cells_ = Buffer<float>(values);
  float* unused = cells_.data();
  for (Level& level : levels_) {
    level.cells.data = unused;
    unused += level.cells.rows * level.cells.cols;
  }
}

void DenseRows::compute_levels(const Pixels& pixels, Matrix<const float> mix, int threads) {
  // Each level is made from the one before, unless that one was enlarged.
  const Size first = levels_.front().size;
  Planes source = first != pixels.size && !exceeds(first, pixels.size)
                      ? mix_and_resize(pixels, mix, first, threads)
                      : mix_channels(pixels, mix, threads);
  for (const Level& level : levels_) {
    if (exceeds(level.size, source.size())) {
      compute_cells(resize(source, level.size, threads), level, threads);
      continue;
    }
    if (level.size != source.size()) source = resize(source, level.size, threads);
    compute_cells(source, level, threads);
  }
}

void DenseRows::write_boxes(Size original, Matrix<float> out) const {
  const auto edges = [&](const GridAxis& axis, double scale) {
    std::vector<std::array<float, 2>> pairs(axis.patches.size());
    for (Index i = 0; i < std::ssize(pairs); ++i) {
      pairs[i] = {float(i * grid_.step * scale),
                  float((i * grid_.step + grid_.patch_size) * scale)};
    }
    return pairs;
  };
  float* box = out.data;
  for (const Level& level : levels_) {
    const auto columns = edges(level.across, double(original.width) / level.size.width);
    for (const auto& [y0, y1] : edges(level.down, double(original.height) / level.size.height)) {
      for (const auto& [x0, x1] : columns) {
        box[0] = x0, box[1] = y0, box[2] = x1, box[3] = y1;
        box += out.stride;
      }
    }
  }
}

}  // namespace pinfast
