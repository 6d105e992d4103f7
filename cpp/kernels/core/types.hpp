// Sizes, views and buffers shared by every kernel.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>
#include <stdexcept>
#include <type_traits>

namespace pinfast {

// The type of std::ssize and of NumPy's sizes. On macOS std::int64_t is a different one.
using Index = std::ptrdiff_t;

// Python sees the failure as a ValueError.
inline void require(bool condition, const char* message) {
  if (!condition) throw std::invalid_argument(message);
}

constexpr Index ceil_div(Index value, Index divisor) { return (value + divisor - 1) / divisor; }
constexpr Index round_up(Index value, Index unit) { return ceil_div(value, unit) * unit; }

// A view of a row-major matrix whose rows start `stride` elements apart.
template <typename T>
struct Matrix {
  T* data = nullptr;
  Index rows = 0;
  Index cols = 0;
  Index stride = cols;

  T* operator[](Index row) const { return data + row * stride; }
  Matrix slice(Index first, Index count) const { return {(*this)[first], count, cols, stride}; }
  operator Matrix<const T>() const
    requires(!std::is_const_v<T>)
  {
    return {data, rows, cols, stride};
  }
};

// Uninitialised memory that starts on a cache line.
template <typename T>
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(Index size)
      : values_(static_cast<T*>(::operator new(sizeof(T) * size, kAlignment))) {}

  T* data() const { return values_.get(); }
  T& operator[](Index i) const { return values_.get()[i]; }

 private:
  static constexpr std::align_val_t kAlignment{64};
  struct Release {
    void operator()(T* values) const { ::operator delete(values, kAlignment); }
  };
  std::unique_ptr<T, Release> values_;
};

}  // namespace pinfast
