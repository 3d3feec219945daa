// The values that kernels compute. Inputs are small whole numbers, so that
// every order of summation gives the same result and no tolerance is needed.

#include <algorithm>
#include <cmath>
#include <limits>

#include "suites/device/bench.h"

namespace mortise::conformance {
namespace {

using Values = std::vector<double>;
using Axes = std::vector<int64_t>;

// Around each operand. A multiple of every element size, and of no more.
constexpr size_t kMargin = 24;
constexpr int64_t kLong = 65'537;

struct Example {
  Op op;
  std::vector<Shape> shapes;
  Shape output_shape;
  std::vector<Values> inputs{};
  Values output{};
};

// Powers of two divide exactly in floating point.
Values Draw(std::mt19937_64& random, const Shape& shape, bool divisor = false) {
  Values values(ElementCount(shape));
  for (double& value : values) {
    value = divisor ? (1 << random() % 3) * (random() % 2 ? 1.0 : -1.0)
                    : static_cast<double>(random() % 19) - 9;
  }
  return values;
}

// Where element `index` of `whole` lies in `part`, which is broadcast to it.
int64_t Project(int64_t index, const Shape& whole, const Shape& part) {
  int64_t result = 0;
  int64_t stride = 1;
  for (size_t back = 1; back <= part.size(); ++back) {
    const int64_t extent = whole[whole.size() - back];
    if (part[part.size() - back] != 1) result += index % extent * stride;
    stride *= part[part.size() - back];
    index /= extent;
  }
  return result;
}

double Combine(const std::string& op, double a, double b) {
  if (op == "Add") return a + b;
  if (op == "Mul") return a * b;
  if (op == "Div") return a / b;
  return op == "Minimum" ? std::min(a, b) : std::max(a, b);
}

std::vector<Example> BinaryExamples(const std::string& op,
                                    std::mt19937_64& random) {
  std::vector<Example> examples = {{{op}, {{2, 3}, {2, 3}}, {2, 3}},
                                   {{op}, {{}, {}}, {}},
                                   {{op}, {{0, 3}, {0, 3}}, {0, 3}},
                                   {{op}, {{kLong}, {kLong}}, {kLong}},
                                   {{op}, {{5}, {}}, {5}},
                                   {{op}, {{}, {5}}, {5}},
                                   {{op}, {{2, 1, 3}, {4, 1}}, {2, 4, 3}},
                                   {{op}, {{1, 3}, {0, 1}}, {0, 3}}};
  for (Example& example : examples) {
    example.inputs = {Draw(random, example.shapes[0]),
                      Draw(random, example.shapes[1], op == "Div")};
    for (int64_t i = 0; i < ElementCount(example.output_shape); ++i) {
      const auto side = [&](int k) {
        return example
            .inputs[k][Project(i, example.output_shape, example.shapes[k])];
      };
      example.output.push_back(Combine(op, side(0), side(1)));
    }
  }
  return examples;
}

Example MatMul(int64_t m, int64_t k, int64_t n, int64_t flip_a, int64_t flip_b,
               std::mt19937_64& random) {
  Example example{
      {"MatMul", {{"transpose_a", flip_a}, {"transpose_b", flip_b}}},
      {flip_a ? Shape{k, m} : Shape{m, k}, flip_b ? Shape{n, k} : Shape{k, n}},
      {m, n},
      {Draw(random, {m, k}), Draw(random, {k, n})},
      Values(m * n)};
  for (int64_t i = 0; i < m * n; ++i) {
    const int64_t row = i / n;
    const int64_t column = i % n;
    for (int64_t j = 0; j < k; ++j) {
      example.output[i] +=
          example.inputs[0][flip_a ? j * m + row : row * k + j] *
          example.inputs[1][flip_b ? column * k + j : j * n + column];
    }
  }
  return example;
}

Example Sum(const Shape& shape, const Axes& axes, int64_t keep_dims,
            std::mt19937_64& random) {
  Shape kept = shape;
  Shape dropped;
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    if (std::count(axes.begin(), axes.end(), axis)) {
      kept[axis] = 1;
    } else {
      dropped.push_back(shape[axis]);
    }
  }
  Example example{{"Sum", {{"axes", axes}, {"keep_dims", keep_dims}}},
                  {shape},
                  keep_dims ? kept : dropped,
                  {Draw(random, shape)},
                  Values(ElementCount(kept))};
  for (int64_t i = 0; i < ElementCount(shape); ++i) {
    example.output[Project(i, shape, kept)] += example.inputs[0][i];
  }
  return example;
}

std::vector<Example> ExamplesOf(const std::string& op,
                                std::mt19937_64& random) {
  if (op == "MatMul") {
    return {
        MatMul(2, 3, 4, 0, 0, random),    MatMul(2, 3, 4, 1, 0, random),
        MatMul(2, 3, 4, 0, 1, random),    MatMul(2, 3, 4, 1, 1, random),
        MatMul(2, 0, 3, 0, 0, random),    MatMul(0, 2, 3, 0, 0, random),
        MatMul(33, 65, 17, 0, 0, random), MatMul(1, kLong, 1, 0, 0, random)};
  }
  if (op == "Sum") {
    return {Sum({2, 3}, {0, 1}, 0, random), Sum({2, 3}, {0}, 0, random),
            Sum({2, 3}, {1}, 1, random),    Sum({2, 3, 4}, {0, 2}, 0, random),
            Sum({2, 3}, {}, 0, random),     Sum({}, {}, 0, random),
            Sum({0, 3}, {0}, 0, random),    Sum({0, 3}, {1}, 0, random),
            Sum({kLong}, {0}, 0, random)};
  }
  return BinaryExamples(op, random);
}

template <typename T>
std::string Framed(const std::vector<T>& values) {
  return Pattern(kMargin, 1) + BytesOf(values) + Pattern(kMargin, 2);
}

// Runs the kernel twice, on operands that lie between margins.
template <typename T>
void ExpectValues(Bench& bench, Kernel& kernel, const std::string& step,
                  const std::vector<std::vector<T>>& inputs,
                  const std::vector<T>& expected) {
  std::vector<std::unique_ptr<Memory>> held;
  std::vector<Operand> operands;
  operands.reserve(inputs.size());
  for (const std::vector<T>& input : inputs) {
    operands.push_back(
        {held.emplace_back(bench.Upload(Framed(input))).get(), kMargin});
  }
  for (int run = 1; run <= 2; ++run) {
    std::vector<T> actual(expected.size(), T{99});
    const auto output = bench.Upload(Framed(actual));
    Must(bench.Launch(kernel, operands, {output.get(), kMargin}), step);
    const std::string bytes = bench.Read({output.get()}, Framed(actual).size());
    for (size_t i = 0; i < actual.size(); ++i) {
      std::memcpy(&actual[i], &bytes[kMargin + i * sizeof(T)], sizeof(T));
      if (actual[i] != expected[i] &&
          !(std::isnan(actual[i]) && std::isnan(expected[i]))) {
        Fail(Cat("element ", i, " from run ", run, " of ", step),
             Cat(expected[i]), Cat(actual[i]));
      }
    }
    ExpectBytes(bytes, Framed(actual), Cat("around the output of ", step));
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    ExpectBytes(bench.Read({held[i].get()}, Framed(inputs[i]).size()),
                Framed(inputs[i]), Cat("input ", i, " after ", step));
  }
}

template <typename T>
void CheckOp(Bench& bench, const std::string& op) {
  // Conversion rounds toward zero, as integer Div does.
  const auto convert = [](const Values& values) {
    return std::vector<T>(values.begin(), values.end());
  };
  bool any = false;
  for (const Example& example : ExamplesOf(op, bench.trial().random())) {
    Signature signature{example.op, {}, {{kDTypeOf<T>, example.output_shape}}};
    std::string step = op;
    std::vector<std::vector<T>> inputs;
    for (size_t i = 0; i < example.inputs.size(); ++i) {
      signature.inputs.push_back({kDTypeOf<T>, example.shapes[i]});
      step += Cat(" ", ToString(signature.inputs[i]));
      inputs.push_back(convert(example.inputs[i]));
    }
    if (const auto kernel = bench.Prepare(signature)) {
      any = true;
      ExpectValues(bench, *kernel,
                   Cat(step, " -> ", ToString(signature.outputs[0])), inputs,
                   convert(example.output));
    }
  }
  if (!any) Skip(Cat("has no ", ToString(kDTypeOf<T>), " ", op));
}

template <typename T>
void AddOpCase(std::vector<Case>& cases, const std::string& op) {
  const std::string dtype = ToString(kDTypeOf<T>);
  AddCase(cases, Cat("op/", op, "/", dtype), Rule::kKernelValues,
          Cat(op, " is right in ", dtype,
              " for small, empty and long operands, and writes nothing else."),
          [op](Bench& bench) { CheckOp<T>(bench, op); });
}

template <typename T>
void AddEdgeCase(std::vector<Case>& cases, const char* op, const char* label,
                 const char* sentence,
                 const std::vector<std::vector<T>>& inputs,
                 const std::vector<T>& expected) {
  AddCase(cases, Cat("op/", op, "/", label), Rule::kKernelValues, sentence,
          [=](Bench& bench) {
            const auto kernel = bench.Require(
                Elementwise(op, kDTypeOf<T>, std::ssize(expected)));
            ExpectValues(bench, *kernel, op, inputs, expected);
          });
}

void AddUnknownCase(std::vector<Case>& cases, const char* what,
                    const Signature& signature) {
  AddCase(cases, Cat("prepare/unknown-", what), Rule::kPrepare,
          Cat("An unknown ", what, " is UNIMPLEMENTED."), [=](Bench& bench) {
            ExpectRefusal(bench.device().Prepare({}, signature).status(),
                          {MORTISE_UNIMPLEMENTED}, "prepare");
          });
}

}  // namespace

void AddKernelCases(std::vector<Case>& cases) {
  AddUnknownCase(cases, "op", Elementwise("AddUnknown", kFloat32, 4));
  AddUnknownCase(cases, "dtype", Elementwise("Add", {200, 32, 1}, 4));
  Signature with_attribute = Elementwise("Add", kFloat32, 4);
  with_attribute.op.attributes = {{"unknown", int64_t{1}}};
  AddUnknownCase(cases, "attribute", with_attribute);

  for (const char* op :
       {"Add", "Mul", "Div", "Minimum", "Maximum", "MatMul", "Sum"}) {
    AddOpCase<float>(cases, op);
    AddOpCase<double>(cases, op);
    AddOpCase<int32_t>(cases, op);
    AddOpCase<int64_t>(cases, op);
  }
  constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
  for (const char* op : {"Minimum", "Maximum"}) {
    AddEdgeCase<float>(cases, op, "nan", "A NaN on either side gives NaN.",
                       {{kNan, 1, 2}, {1, kNan, 2}}, {kNan, kNan, 2});
  }
  AddEdgeCase<int32_t>(cases, "Add", "wraps", "Integer sums wrap around.",
                       {{INT32_MAX}, {1}}, {INT32_MIN});
  AddEdgeCase<int32_t>(cases, "Mul", "wraps", "Integer products wrap around.",
                       {{65'537}, {65'537}}, {131'073});
  AddEdgeCase<int32_t>(cases, "Div", "wraps",
                       "The least integer divided by -1 wraps around.",
                       {{INT32_MIN}, {-1}}, {INT32_MIN});
}

}  // namespace mortise::conformance
