#include "kernels/mixture/screen.hpp"

#include <algorithm>
#include <cmath>
#include <random>

#include "kernels/core/bytes.hpp"
#include "kernels/core/tiles.hpp"
#include "kernels/mixture/mixture.hpp"

namespace pinfast {
namespace {

using namespace simd;

// The slack, in deviations of the rounding error. It is granted both to a component and to the best
// one, so even a posterior right at the cutoff is lost less than once in 100,000 times.
constexpr float kDeviations = 4.5f;
// By Cauchy-Schwarz, two vectors of this length have a product within int16, with room for errors.
constexpr float kShortLength = 176;
// Bytes span at least this, since a lone component has no coefficients but zeros.
constexpr float kLeastRange = 0.01f;

// The centre is the mixture's mean. A wide spread makes a dimension's coefficients large and a
// narrow one its z, and either would leave the other dimensions few steps. On photographs and
// micrographs, the fewest components survive with a spread of within^(3/4) overall^(1/4), from the
// deviations within components and overall, at a scale where z^2 averages 1/4.
//
// Returns the coefficients of z^2 in a component of the average variance, padded with zeros.
std::vector<float> standardize(std::span<const double> weights, Matrix<const double> means,
                               Matrix<const double> variances, Screen& screen) {
  const Index width = means.cols;
  std::vector<double> centre(width), within(width), between(width), spread(width);
  for (Index k = 0; k < means.rows; ++k) {
    for (Index d = 0; d < width; ++d) {
      centre[d] += weights[k] * means[k][d];
      within[d] += weights[k] * variances[k][d];
    }
  }
  for (Index k = 0; k < means.rows; ++k) {
    for (Index d = 0; d < width; ++d) {
      between[d] += weights[k] * (means[k][d] - centre[d]) * (means[k][d] - centre[d]);
    }
  }
  double mean_square = 0;
  for (Index d = 0; d < width; ++d) {
    const double ratio = std::sqrt(1 + between[d] / within[d]);
    spread[d] = std::sqrt(within[d] * std::sqrt(ratio));
    mean_square += ratio * std::sqrt(ratio) / width;
  }
  std::vector<float> usual(screen.centre.size());
  for (Index d = 0; d < width; ++d) {
    screen.centre[d] = centre[d];
    spread[d] *= 2 * std::sqrt(mean_square);
    screen.inverse_spread[d] = 1 / spread[d];
    usual[d] = -0.5 * spread[d] * spread[d] / within[d];
  }
  return usual;
}

// Values in (-1/2, 1/2), and zeros as padding.
std::vector<float> draw_dither(const Mixture& mixture, std::minstd_rand& random) {
  std::vector<float> values(mixture.stride());
  for (Index d = 0; d < mixture.width(); ++d) values[d] = (random() % 1024 - 511.5f) / 1024;
  return values;
}

// The sum of the even lanes, and that of the odd ones.
std::pair<float, float> sum_by_parity(Floats values) {
  const Floats even = shuffle(values, Floats{}, [](int i) { return i % 2 ? kLanes : i; });
  return {sum(even), sum(values - even)};
}

// In standardised units, z_d has the coefficient offset / variance and z_d^2 has -1 / (2 variance),
// less the `usual` one. `linear` and `quadratic` are scratch rows.
void round_component(const Mixture& mixture, Index k, const float* usual, float* linear,
                     float* quadratic, Screen& screen) {
  const Index stride = mixture.stride();
  Floats distance{}, widest = splat(kLeastRange);
  for (Index d = 0; d < stride; d += kLanes) {
    const Floats inverse_deviation = load(mixture.inverse_deviation(k) + d);
    const Floats offset = (load(mixture.mean(k) + d) - load(&screen.centre[d])) * inverse_deviation;
    const Floats sharpness = inverse_deviation / load(&screen.inverse_spread[d]);
    const Floats a = offset * sharpness, b = -0.5f * sharpness * sharpness - load(usual + d);
    store(linear + d, a);
    store(quadratic + d, b);
    distance += offset * offset;
    widest = max(widest, kShortSums ? abs(a) + abs(b) : max(abs(a), abs(b)));
  }
  // Squares are taken after a first scaling, since the coefficients may span float32's range.
  const float most_steps = 126 / largest(widest);
  Floats squares{};
  for (Index d = 0; d < stride; d += kLanes) {
    const Floats a = load(linear + d) * most_steps, b = load(quadratic + d) * most_steps;
    squares += a * a + b * b;
  }
  const auto [even, odd] = sum_by_parity(squares);
  const float shrink = std::min(1.0f, screen.half_length / std::sqrt(std::max(even, odd)));
  const float steps = most_steps * shrink;

  Floats excess{};  // of the product with any descriptor
  for (Index d = 0; d < stride; d += kLanes) {
    const Floats a = load(linear + d) * steps + load(&screen.component_dither.linear[d]);
    const Floats b = load(quadratic + d) * steps + load(&screen.component_dither.quadratic[d]);
    store(&screen.coefficients[k * stride + d], __builtin_convertvector(pack_bytes(a, b), Halves));
    excess += Screen::kZero * to_floats(nearest(a)) +
              a * load(&screen.descriptor_dither.linear[d]) +
              b * load(&screen.descriptor_dither.quadratic[d]);
  }
  const auto [even_excess, odd_excess] = sum_by_parity(excess);
  const float squared_lengths =
      (even + odd) * shrink * shrink + 2 * screen.half_length * screen.half_length;
  const float slack = kDeviations * std::sqrt(squared_lengths / 12);
  screen.components[k] = {.start = starting_sums<std::int32_t>(std::lround(slack / 2 - even_excess),
                                                               std::lround(slack / 2 - odd_excess)),
                          .unit = 1 / steps,
                          .bias = std::max(mixture.peak(k) - 0.5f * sum(distance), kNever),
                          .doubt = 2 * slack};
}

}  // namespace

Screen::Screen(const Mixture& mixture, std::span<const double> weights, Matrix<const double> means,
               Matrix<const double> variances)
    : centre(mixture.stride()),
      inverse_spread(mixture.stride(), 1.0f),
      components(round_up(mixture.components(), kTileRows), {0, 0, kNever, 0}),
      coefficients(components.size() * mixture.stride()) {
  const Index width = mixture.width(), stride = mixture.stride();
  const std::vector<float> usual = standardize(weights, means, variances, *this);
  std::minstd_rand random;  // the same sequence every time
  for (Dither* dither : {&descriptor_dither, &component_dither}) {
    *dither = {draw_dither(mixture, random), draw_dither(mixture, random)};
  }
  // Bytes seldom average more than 40 before the largest leaves their range.
  half_length = std::min(40 * std::sqrt(float(width)), kShortSums ? kShortLength : INFINITY);
  std::vector<float> scratch(2 * stride);
  for (Index k = 0; k < mixture.components(); ++k) {
    round_component(mixture, k, usual.data(), &scratch[0], &scratch[stride], *this);
  }
}

}  // namespace pinfast
