// Descriptors of square patches on a regular grid, at several sizes of an image.
//
// A patch is 4 x 4 cells, and neighbouring patches share most of them. So each distinct cell is
// computed once, by a separable filter, and a descriptor is gathered from 16 cells on demand.
// Patches are numbered by level, then row, then column.
#pragma once

#include <array>
#include <memory>
#include <vector>

#include "kernels/descriptors/planes.hpp"
#include "kernels/descriptors/rows.hpp"

namespace pinfast {

inline constexpr int kCellsPerSide = 4;
inline constexpr int kCellsPerPatch = kCellsPerSide * kCellsPerSide;
inline constexpr int kCellValues = 8;

struct Grid {
  Index patch_size;
  Index step;
  std::vector<Size> levels;     // from the largest to the smallest, each holding at least one patch
  std::vector<Index> mirrored;  // the levels whose patches are described as their mirror images
};

// The patches along one side of a level, and the cells that they use.
struct GridAxis {
  GridAxis(Index length, Index patch_size, Index step);

  std::vector<double> centres;                            // of the distinct cells, ascending
  std::vector<std::array<Index, kCellsPerSide>> patches;  // indices into `centres`
};

struct Level {
  Size size;
  bool mirrored;
  GridAxis down, across;
  Index first_patch;
  Matrix<float> cells;  // down.centres x (across.centres x kCellValues)
};

class DenseRows : public Rows {
 public:
  Index size() const override { return size_; }
  // Writes (x0, y0, x1, y1) for each patch, in the pixels of an image of size `original`.
  void write_boxes(Size original, Matrix<float> out) const;

 protected:
  explicit DenseRows(Grid grid);

  // Has compute_cells fill every level from the planes mix . (R, G, B).
  void compute_levels(const Pixels& pixels, Matrix<const float> mix, int threads);
  virtual void compute_cells(const Planes& image, const Level& level, int threads) const = 0;

  // Where the cells of a patch lie.
  struct PatchCells {
    const float* rows[kCellsPerSide];
    Index columns[kCellsPerSide];

    // The values of a cell, counted in reading order.
    const float* operator[](int cell) const {
      return rows[cell / kCellsPerSide] + columns[cell % kCellsPerSide];
    }
  };

  [[gnu::always_inline]] PatchCells cells_of(Index patch) const {
    const Level* level = levels_.data();
    while (level != &levels_.back() && patch >= level[1].first_patch) ++level;
    const auto within = static_cast<std::uint32_t>(patch - level->first_patch);
    const auto per_row = static_cast<std::uint32_t>(level->across.patches.size());
    PatchCells cells;
    for (int j = 0; j < kCellsPerSide; ++j) {
      cells.rows[j] = level->cells[level->down.patches[within / per_row][j]];
      cells.columns[j] = level->across.patches[within % per_row][j] * kCellValues;
    }
    return cells;
  }

  double cell_size() const { return double(grid_.patch_size) / kCellsPerSide; }

 private:
  Grid grid_;
  std::vector<Level> levels_;
  Index size_ = 0;
  Buffer<float> cells_;
};

struct OrhSettings {
  std::array<float, 3> mix;  // of R, G and B into the one channel that is described
  double smoothing;          // the Gaussian's sigma in pixels
  float min_contrast;        // a patch whose raw norm is below this gives zeros
  bool root;                 // the square root of the L1-normalised descriptor
};

// Histograms of 8 gradient directions (upright SIFT): 128 values.
std::unique_ptr<DenseRows> describe_orh(const Pixels& pixels, Grid grid, OrhSettings settings,
                                        int threads);

// The mean and the deviation of R, G and B: 96 values.
std::unique_ptr<DenseRows> describe_col(const Pixels& pixels, Grid grid, int threads);

}  // namespace pinfast
