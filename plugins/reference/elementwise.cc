// Arithmetic gives the same bits here as if it were done in a shorter float's
// own dtype: a double has over twice the digits, so rounding twice does no
// harm.

#include <cmath>
#include <numbers>

#include "arithmetic.h"
#include "kernels.h"

namespace mortise::reference {
namespace {

template <typename Number>
absl::Status Combine(const Run& run, Number (*combine)(Number, Number)) {
  const View &a = run.x[0], &b = run.x[1], &y = run.y[0];
  for (Cursor at(y.shape()); at.valid(); at.Next()) {
    y.Set(at.flat(), combine(a.Get<Number>(a.Flat(at.index())),
                             b.Get<Number>(b.Flat(at.index()))));
  }
  return absl::OkStatus();
}

// `Formula` is a lambda that takes two doubles or two integers.
template <typename Formula>
Computation Binary(Formula) {
  return [](const Run& run) {
    return run.x[0].is_float() ? Combine<double>(run, Formula())
                               : Combine<int64_t>(run, Formula());
  };
}

double Quotient(double a, double b) { return a / b; }
// The least integer, divided by -1, wraps around.
int64_t Quotient(int64_t a, int64_t b) {
  return b == -1 ? Minus(int64_t{0}, a) : a / b;
}

double Remainder(double a, double b) { return std::fmod(a, b); }
int64_t Remainder(int64_t a, int64_t b) { return b == -1 ? 0 : a % b; }

// `Formula` is as for Binary. An integer divisor of zero is refused.
template <typename Formula>
absl::Status Divide(const Run& run, Formula formula) {
  const View& b = run.x[1];
  for (int64_t i = 0; !b.is_float() && i < b.count(); ++i) {
    if (b.Integer(i) != 0 || run.y[0].count() == 0) continue;
    return Error(MORTISE_INVALID_ARGUMENT, "element ", i,
                 " of the divisor is zero");
  }
  return Binary(formula)(run);
}

absl::Status Div(const Run& run) {
  return Divide(run, [](auto a, auto b) { return Quotient(a, b); });
}

absl::Status Mod(const Run& run) {
  if (run.Get<int64_t>("truncated")) {
    return Divide(run, [](auto a, auto b) { return Remainder(a, b); });
  }
  return Divide(run, [](auto a, auto b) {
    const auto rest = Remainder(a, b);
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
  });
}

absl::Status Select(const Run& run) {
  const View &condition = run.x[0], &y = run.y[0];
  for (Cursor at(y.shape()); at.valid(); at.Next()) {
    const bool holds = condition.Integer(condition.Flat(at.index())) != 0;
    const View& chosen = run.x[holds ? 1 : 2];
    y.Copy(at.flat(), chosen, chosen.Flat(at.index()));
  }
  return absl::OkStatus();
}

template <typename Number>
absl::Status Map(const Run& run, Number (*map)(Number)) {
  const View &x = run.x[0], &y = run.y[0];
  for (int64_t i = 0; i < y.count(); ++i) y.Set(i, map(x.Get<Number>(i)));
  return absl::OkStatus();
}

// `Formula` is a lambda that takes a double or an integer.
template <typename Formula>
Computation Unary(Formula) {
  return [](const Run& run) {
    return run.x[0].is_float() ? Map<double>(run, Formula())
                               : Map<int64_t>(run, Formula());
  };
}

// `Formula` is a lambda that takes one double or two.
template <typename Formula>
Computation OfFloats(Formula) {
  return [](const Run& run) {
    if constexpr (std::is_invocable_v<Formula, double>) {
      return Map<double>(run, Formula());
    } else {
      return Combine<double>(run, Formula());
    }
  };
}

// The two forms are equal, and neither overflows on its own side of zero.
double Sigmoid(double x) {
  return x > 0 ? 1 / (1 + std::exp(-x)) : std::exp(x) / (1 + std::exp(x));
}

// These forms equal those of the definition, and do not cancel below zero.
absl::Status Gelu(const Run& run) {
  if (!run.Get<int64_t>("approximate")) {
    return Map<double>(run, [](double x) {
      return x * std::erfc(-x / std::numbers::sqrt2) / 2;
    });
  }
  return Map<double>(run, [](double x) {
    const double cubic = x + 0.044715 * x * x * x;
    return x * Sigmoid(2 * std::sqrt(2 / std::numbers::pi) * cubic);
  });
}

double Magnitude(double x) { return std::fabs(x); }
int64_t Magnitude(int64_t x) { return x < 0 ? Minus(int64_t{0}, x) : x; }

// The integers' dtype stops the result at its ends as it is stored.
absl::Status Quantize(const Run& run) {
  const View &x = run.x[0], &scale = run.x[1], &zero = run.x[2], &y = run.y[0];
  for (Cursor at(y.shape()); at.valid(); at.Next()) {
    double steps = x.Real(at.flat()) / scale.Real(scale.Flat(at.index()));
    if (x.dtype() != kFloat64) steps = static_cast<float>(steps);
    y.Set(at.flat(), (std::isnan(steps) ? 0 : std::nearbyint(steps)) +
                         zero.Real(zero.Flat(at.index())));
  }
  return absl::OkStatus();
}

absl::Status Dequantize(const Run& run) {
  const View &q = run.x[0], &scale = run.x[1], &zero = run.x[2], &y = run.y[0];
  for (Cursor at(y.shape()); at.valid(); at.Next()) {
    y.Set(at.flat(), (q.Real(at.flat()) - zero.Real(zero.Flat(at.index()))) *
                         scale.Real(scale.Flat(at.index())));
  }
  return absl::OkStatus();
}

// The result of a comparison, in the type of what was compared.
template <typename Number>
Number Truth(Number, bool holds) {
  return holds ? 1 : 0;
}

}  // namespace

Kernels ElementwiseKernels() {
  return {
      {"Add", Binary([](auto a, auto b) { return Plus(a, b); })},
      {"Sub", Binary([](auto a, auto b) { return Minus(a, b); })},
      {"Mul", Binary([](auto a, auto b) { return Times(a, b); })},
      {"Div", Div},
      {"Mod", Mod},
      {"Pow", OfFloats([](double a, double b) { return std::pow(a, b); })},
      {"Minimum",
       Binary([](auto a, auto b) { return b < a || std::isnan(b) ? b : a; })},
      {"Maximum", Binary([](auto a, auto b) { return Beats(b, a) ? b : a; })},
      {"Equal", Binary([](auto a, auto b) { return Truth(a, a == b); })},
      {"NotEqual", Binary([](auto a, auto b) { return Truth(a, a != b); })},
      {"Less", Binary([](auto a, auto b) { return Truth(a, a < b); })},
      {"LessEqual", Binary([](auto a, auto b) { return Truth(a, a <= b); })},
      {"Greater", Binary([](auto a, auto b) { return Truth(a, a > b); })},
      {"GreaterEqual", Binary([](auto a, auto b) { return Truth(a, a >= b); })},
      {"And",
       Binary([](auto a, auto b) { return Truth(a, a != 0 && b != 0); })},
      {"Or", Binary([](auto a, auto b) { return Truth(a, a != 0 || b != 0); })},
      {"Not", Unary([](auto x) { return Truth(x, x == 0); })},
      {"Select", Select},
      {"Cast", Unary([](auto x) { return x; })},
      {"Neg", Unary([](auto x) { return Times(x, decltype(x){-1}); })},
      {"Abs", Unary([](auto x) { return Magnitude(x); })},
      {"Floor", OfFloats([](double x) { return std::floor(x); })},
      {"Ceil", OfFloats([](double x) { return std::ceil(x); })},
      {"Round", OfFloats([](double x) { return std::nearbyint(x); })},
      {"Exp", OfFloats([](double x) { return std::exp(x); })},
      {"Expm1", OfFloats([](double x) { return std::expm1(x); })},
      {"Log", OfFloats([](double x) { return std::log(x); })},
      {"Log1p", OfFloats([](double x) { return std::log1p(x); })},
      {"Sqrt", OfFloats([](double x) { return std::sqrt(x); })},
      {"Rsqrt", OfFloats([](double x) { return 1 / std::sqrt(x); })},
      {"Sin", OfFloats([](double x) { return std::sin(x); })},
      {"Cos", OfFloats([](double x) { return std::cos(x); })},
      {"Tanh", OfFloats([](double x) { return std::tanh(x); })},
      {"Erf", OfFloats([](double x) { return std::erf(x); })},
      {"Sigmoid", OfFloats([](double x) { return Sigmoid(x); })},
      {"Silu", OfFloats([](double x) { return x * Sigmoid(x); })},
      {"Gelu", Gelu},
      {"Quantize", Quantize},
      {"Dequantize", Dequantize},
      {"Relu", Unary([](auto x) { return x < 0 ? 0 : x; })},
      {"ReluGrad", Binary([](auto dy, auto x) { return x > 0 ? dy : 0; })}};
}

}  // namespace mortise::reference
