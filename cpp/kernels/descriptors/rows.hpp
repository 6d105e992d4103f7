// Descriptors that are made on demand, a block at a time. Encoders read every kind through this
// interface, which is how an image reaches its vector without all its descriptors in memory.
#pragma once

#include <span>

#include "kernels/core/types.hpp"

namespace pinfast {

class Rows {
 public:
  virtual ~Rows() = default;
  virtual Index size() const = 0;
  virtual Index width() const = 0;
  // Whether every value is sure to lie in [0, 1].
  virtual bool within_unit_range() const { return false; }
  // Writes row indices[i] to the first width() entries of out[i]. Safe from several threads.
  virtual void read(std::span<const Index> indices, Matrix<float> out) const = 0;
};

class ArrayRows : public Rows {
 public:
  explicit ArrayRows(Matrix<const float> values) : values_(values) {}
  Index size() const override { return values_.rows; }
  Index width() const override { return values_.cols; }
  void read(std::span<const Index> indices, Matrix<float> out) const override;

 private:
  Matrix<const float> values_;
};

// The rows of two sources of one size, side by side.
class JoinedRows : public Rows {
 public:
  JoinedRows(const Rows& left, const Rows& right) : left_(left), right_(right) {
    require(left.size() == right.size(), "joined rows must be equally many");
  }
  Index size() const override { return left_.size(); }
  Index width() const override { return left_.width() + right_.width(); }
  bool within_unit_range() const override {
    return left_.within_unit_range() && right_.within_unit_range();
  }
  void read(std::span<const Index> indices, Matrix<float> out) const override {
    left_.read(indices, out);
    right_.read(indices, {out.data + left_.width(), out.rows, right_.width(), out.stride});
  }

 private:
  const Rows &left_, &right_;
};

// Reads the rows `indices`, or all of them in order if there are none.
void read_rows(const Rows& rows, std::span<const Index> indices, Matrix<float> out, int threads);

}  // namespace pinfast
