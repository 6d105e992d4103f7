// The one pass that checking an array takes.
#pragma once

#include <span>
#include <utility>

namespace pinfast {

// The lowest and the highest value, or NaN for both if any value is not finite. No values give
// (infinity, -infinity). T is float or double.
template <typename T>
std::pair<T, T> finite_extremes(std::span<const T> values);

}  // namespace pinfast
