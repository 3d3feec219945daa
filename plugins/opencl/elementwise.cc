// To give the plugin a new element-wise op, add its row to kFormulas. A row may
// use the functions of kernels/prelude.cl and kernels/elementwise.cl.

#include "elementwise.h"

#include "recipe.h"

namespace mortise::opencl {
namespace {

constexpr Formula kFormulas[] = {
    {"Add", kNumbers, "WRAP(a, +, b)"},
    {"Sub", kNumbers, "WRAP(a, -, b)"},
    {"Mul", kNumbers, "WRAP(a, *, b)"},
    {"Div", kNumbers, "quotient(a, b)", "", 0, true},
    {"Mod", kNumbers, "modulus(a, b)", "truncated", 0, true},
    {"Mod", kNumbers, "rest_of(a, b)", "truncated", 1, true},
    {"Pow", kFloats, "pow(a, b)"},
    {"Minimum", kNumbers, "lesser(a, b)"},
    {"Maximum", kNumbers, "greater(a, b)"},

    {"Equal", kNumbers | kBools, "a == b"},
    {"NotEqual", kNumbers | kBools, "a != b"},
    {"Less", kNumbers, "a < b"},
    {"LessEqual", kNumbers, "a <= b"},
    {"Greater", kNumbers, "a > b"},
    {"GreaterEqual", kNumbers, "a >= b"},
    {"And", kBools, "a && b"},
    {"Or", kBools, "a || b"},
    {"Not", kBools, "!a"},

    {"Neg", kFloats, "-a"},
    {"Neg", kIntegers, "WRAP(0, -, a)"},
    {"Abs", kFloats, "fabs(a)"},
    {"Abs", kIntegers, "a < 0 ? WRAP(0, -, a) : a"},
    {"Floor", kFloats, "floor(a)"},
    {"Ceil", kFloats, "ceil(a)"},
    {"Round", kFloats, "rint(a)"},
    {"Sqrt", kFloats, "sqrt(a)"},
    {"Rsqrt", kFloats, "1 / sqrt(a)"},
    {"Exp", kFloats, "exp(a)"},
    {"Expm1", kFloats, "expm1(a)"},
    {"Log", kFloats, "log(a)"},
    {"Log1p", kFloats, "log1p(a)"},
    // PoCL's tanh never reaches 1, and a gradient multiplies what is missing.
    {"Tanh", kFloats, "fabs(a) > 20 ? sign(a) : tanh(a)"},
    {"Erf", kFloats, "erf(a)"},
    {"Sin", kFloats, "sin(a)"},
    {"Cos", kFloats, "cos(a)"},

    {"Relu", kNumbers, "greater(a, 0)"},
    {"ReluGrad", kFloats, "b > 0 ? a : 0"},
    {"Sigmoid", kFloats, "sigmoid(a)"},
    {"Silu", kFloats, "a * sigmoid(a)"},
    {"Gelu", kFloats, "a / 2 * (1 + erf(a * (T)0.7071067811865476))",
     "approximate", 0},
    // (1 + tanh(u)) / 2 is the sigmoid of 2u.
    {"Gelu", kFloats,
     "a * sigmoid(a * (T)1.5957691216057308 * (1 + (T)0.044715 * a * a))",
     "approximate", 1},
};

}  // namespace

std::span<const Formula> Formulas() { return kFormulas; }

std::string FormulasSource(DType dtype) {
  // Bools have the program of all the dtypes of their size.
  const int code = CodeFor(dtype.bits == 8 ? kBool : dtype);
  std::string source = "#define FORMULAS";
  for (size_t i = 0; i < std::size(kFormulas); ++i) {
    if ((kFormulas[i].dtypes >> code & 1) == 0) continue;
    source += Cat(" case ", i, ": return ", kFormulas[i].expression, ";");
  }
  return source + "\n";
}

}  // namespace mortise::opencl
