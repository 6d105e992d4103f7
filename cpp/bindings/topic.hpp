// What every file of bindings needs: a submodule of its own, and views of NumPy arrays.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <span>

#include "bindings/gil.hpp"
#include "kernels/core/types.hpp"

namespace pinfast::bindings {

namespace py = pybind11;
using namespace pybind11::literals;

// A static Topic makes `bind` fill the submodule `name`, which _core/<name>.pyi describes.
// All bindings are compiled as one unit, so their names must differ from file to file.
struct Topic {
  Topic(const char* name, void (*bind)(py::module_&));
};

// Converts whatever it is given to a C-ordered array of T, copying only if it must.
template <typename T>
using Array = py::array_t<T, py::array::c_style | py::array::forcecast>;

template <typename T>
std::span<const T> values_of(const Array<T>& array) {
  return {array.data(), static_cast<std::size_t>(array.size())};
}

template <typename T>
std::span<T> mutable_values_of(Array<T>& array) {
  return {array.mutable_data(), static_cast<std::size_t>(array.size())};
}

template <typename T>
Matrix<const T> matrix_of(const Array<T>& array) {
  require(array.ndim() == 2, "expected a matrix");
  return {array.data(), array.shape(0), array.shape(1)};
}

template <typename T>
Matrix<T> mutable_matrix_of(Array<T>& array) {
  require(array.ndim() == 2, "expected a matrix");
  return {array.mutable_data(), array.shape(0), array.shape(1)};
}

}  // namespace pinfast::bindings
