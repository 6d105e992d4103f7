// The PCA, applied to descriptors as they are read.
#pragma once

#include <vector>

#include "kernels/descriptors/rows.hpp"

namespace pinfast {

// (x - mean) axes for each row x of `source`, followed by that row of `extras`. Empty `axes` leave
// x as it is, and `extras` may have no columns.
//
// If the rows lie in [0, 1] and the axes are multiples of 2^-11, the product is taken in int16, at
// twice the speed of float32. Only the rows are rounded then, which moves a result by about 4e-6.
class ProjectedRows : public Rows {
 public:
  ProjectedRows(const Rows& source, std::span<const float> mean, Matrix<const float> axes,
                Matrix<const float> extras);
  Index size() const override { return source_.size(); }
  Index width() const override { return projected_ + extras_.cols; }
  void read(std::span<const Index> indices, Matrix<float> out) const override;

 private:
  void pack_axes();
  template <typename Word>
  void project(std::span<const Index> indices, Matrix<float> out) const;

  const Rows& source_;
  std::span<const float> mean_;
  Matrix<const float> extras_;
  Index projected_;
  bool in_int16_ = false;
  // Rows padded with zeros to whole vectors. In int16, each word holds a pair.
  Buffer<float> axes_;
  // What the products must lose to be centred. It is zero for floats, which are centred before the
  // product so that it does not cancel.
  std::vector<float> origin_;
};

}  // namespace pinfast
