#include "kernels/extremes.hpp"

#include <limits>

#include "kernels/simd.hpp"

namespace pinfast {
namespace {

template <typename T, typename Value>
struct Extremes {
  static constexpr T kInfinity = std::numeric_limits<T>::infinity();
  Value low = Value{} + kInfinity, high = Value{} - kInfinity;
  Value zero{};  // 0 * x is NaN unless x is finite

  PINFAST_INLINE void see(Value lowest, Value highest, Value any) {
    low = low < lowest ? low : lowest;
    high = high > highest ? high : highest;
    zero += T{0} * any;
  }
};

}  // namespace

template <typename T>
std::pair<T, T> finite_extremes(std::span<const T> values) {
  using Vector = std::conditional_t<std::is_same_v<T, float>, simd::Floats, simd::Doubles>;
  constexpr int kWidth = sizeof(Vector) / sizeof(T), kChains = 4;
  Extremes<T, Vector> chains[kChains];
  Extremes<T, T> all;
  Index i = 0;
  for (; i + kChains * kWidth <= std::ssize(values); i += kChains * kWidth) {
    simd::unroll<kChains>([&](auto c) __attribute__((always_inline)) {
      const auto next = simd::load<Vector>(&values[i + c * kWidth]);
      chains[c].see(next, next, next);
    });
  }
  for (; i < std::ssize(values); ++i) all.see(values[i], values[i], values[i]);
  simd::unroll<kChains>([&](auto c) __attribute__((always_inline)) {
    const auto [low, high, zero] = chains[c];
    for (int lane = 0; lane < kWidth; ++lane) all.see(low[lane], high[lane], zero[lane]);
  });
  return {all.low + all.zero, all.high + all.zero};
}

template std::pair<float, float> finite_extremes(std::span<const float>);
template std::pair<double, double> finite_extremes(std::span<const double>);

}  // namespace pinfast
