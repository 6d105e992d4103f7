#include <string>

#include "bindings/topic.hpp"
#include "kernels/saliency/itti_koch.hpp"
#include "kernels/saliency/patch_weights.hpp"

namespace pinfast::bindings {
namespace {

BoxReduction reduction_named(const std::string& name) {
  if (name == "mean") return BoxReduction::kMean;
  if (name == "max") return BoxReduction::kMax;
  require(name == "center", "reduce must be 'mean', 'max' or 'center'");
  return BoxReduction::kCenter;
}

Array<float> weights_of(const Array<float>& map, const Array<float>& boxes, double height,
                        double width, const std::string& reduce) {
  const auto cells = matrix_of(map), corners = matrix_of(boxes);
  const BoxReduction reduction = reduction_named(reduce);
  Array<float> weights(corners.rows);
  const auto out = mutable_values_of(weights);
  without_gil([&] { patch_weights(cells, corners, height, width, reduction, out); });
  return weights;
}

template <typename Pixel>
Array<float> itti_koch_of(const Array<Pixel>& pixels) {
  require(pixels.ndim() == 3 && pixels.size() > 0, "expected H x W x C pixels");
  const Index rows = pixels.shape(0), cols = pixels.shape(1), channels = pixels.shape(2);
  const Matrix<const Pixel> in{pixels.data(), rows, cols * channels};
  Array<float> map({ceil_div(rows, kIttiKochCell), ceil_div(cols, kIttiKochCell)});
  const auto out = mutable_matrix_of(map);
  without_gil([&] { itti_koch(in, channels, out); });
  return map;
}

void bind_saliency(py::module_& module) {
  module.def("patch_weights", weights_of, "map"_a, "boxes"_a, "height"_a, "width"_a, "reduce"_a);
  module.def("itti_koch", itti_koch_of<float>, "pixels"_a);
  module.def("itti_koch", itti_koch_of<std::uint8_t>, "pixels"_a);
  module.attr("ITTI_KOCH_CELL") = kIttiKochCell;
}

const Topic saliency_topic{"saliency", bind_saliency};

}  // namespace
}  // namespace pinfast::bindings
