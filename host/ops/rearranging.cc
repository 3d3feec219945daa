// Ops that move all of a tensor's elements by a fixed pattern.

#include <algorithm>

#include "groups.h"

namespace mortise::ops {
namespace {

void ReshapeRule(Inference& in) {
  const Integers& wanted = in.Get<Integers>("shape");
  Shape shape(wanted.begin(), wanted.end());
  int64_t count = 1;
  for (const int64_t size : in.shape(0)) count = in.Times(count, size);
  int64_t fixed = 1;
  int64_t* free = nullptr;
  for (int64_t& size : shape) {
    in.Require(size >= 0 || (size == -1 && !free),
               "one dimension at most may be -1, and none less");
    if (size == -1) free = &size;
    if (size != -1) fixed = in.Times(fixed, size);
  }
  if (!free) {
    in.Merge(count, fixed, "the numbers of elements");
  } else if (count != kUnknown) {
    in.Require(fixed > 0 && count % fixed == 0, "no size fits the -1");
    *free = count / fixed;
  }
  in.Output(in.T(), shape);
}

OpDefinition Reshape() {
  return {.name = "Reshape",
          .operands = "x",
          .dtypes = AllDTypes(),
          .attributes = {Required({"shape", Integers{}})},
          .meaning =
              "The same elements in another shape, of which one "
              "dimension may be -1, for whatever size fits.",
          .runner = Runner::kView,
          .shape_rule = ReshapeRule,
          .gradient = [](Backward& b) { return b.Dy().Reshape(b.shape(0)); },
          .samples = []() -> Samples {
            return {Of({{2, 6}}, {{"shape", Integers{3, -1}}}),
                    Of({{1, 1}}, {{"shape", Integers{}}}),
                    Of({{0, 3}}, {{"shape", Integers{2, 0}}})};
          }};
}

void BitcastRule(Inference& in) {
  const int64_t from = in.T().bits;
  const DType to = in.DTypeAttribute();
  Shape shape = in.shape(0);
  if (from != to.bits) {
    in.Require(!shape.empty(), "a scalar cannot change its size");
    const int64_t bits = in.Times(shape.back(), from);
    in.Require(bits == kUnknown || bits % to.bits == 0,
               "the last axis does not hold a whole number of ", ToString(to));
    shape.back() = bits == kUnknown ? kUnknown : bits / to.bits;
  }
  in.Output(to, shape);
}

OpDefinition Bitcast() {
  return {.name = "Bitcast",
          .operands = "x",
          .dtypes = AllDTypes(),
          .attributes = {RequiredDType(Numbers())},
          .meaning =
              "The same bytes as another dtype, which is not bool. If the two "
              "differ in size, the last axis grows or shrinks to match.",
          .runner = Runner::kView,
          .shape_rule = BitcastRule};
}

OpDefinition StopGradient() {
  return {.name = "StopGradient",
          .operands = "x",
          .dtypes = AllDTypes(),
          .meaning = "x, which a tape takes for a constant.",
          .runner = Runner::kView,
          .shape_rule = Unchanged,
          .gradient = [](Backward&) { return Tensor(); }};
}

OpDefinition Transpose() {
  return {.name = "Transpose",
          .operands = "x",
          .dtypes = AllDTypes(),
          .attributes = {FromInputs({"perm", Integers{}})},
          .meaning =
              "Axis i of the output is axis `perm[i]` of x. By default the "
              "axes are reversed.",
          .shape_rule =
              [](Inference& in) {
                const Integers all = Ascending(0, in.rank(0));
                Integers& perm =
                    in.GetOr("perm", Integers(all.rbegin(), all.rend()));
                Shape shape;
                for (int64_t& axis : perm) {
                  shape.push_back(in.shape(0)[in.Axis(axis, in.rank(0))]);
                }
                in.Require(std::is_permutation(perm.begin(), perm.end(),
                                               all.begin(), all.end()),
                           "perm must have each axis once");
                in.Output(in.T(), shape);
              },
          .gradient =
              [](Backward& b) {
                return b.Dy().Transpose(Inverted(b.Get<Integers>("perm")));
              },
          .samples = []() -> Samples {
            return {Of({{2, 3}}),
                    Of({Shape{}}),
                    Of({{2, 3, 4}}, {{"perm", Integers{1, 2, 0}}}),
                    Of({{2, 3, 4}}, {{"perm", Integers{1, 0, -1}}}),
                    Of({{2, 1, 3, 2, 2}}, {{"perm", Integers{3, 4, 0, 2, 1}}}),
                    Of({{2, 3}}, {{"perm", Integers{0, 1}}}),
                    Of({{0, 3}}),
                    Of({{257, 257}})};
          },
          // Heads, a filter from PyTorch's layout, and a weight.
          .model_samples = []() -> Samples {
            return {Of({{1, 197, 12, 64}}, {{"perm", Integers{0, 2, 1, 3}}}),
                    Of({{128, 128, 3, 3}}, {{"perm", Integers{2, 3, 1, 0}}}),
                    Of({{384, 1536}})};
          },
          .sized =
              [](const Sizes& n) {
                const Integers perms[] = {
                    {0, 2, 1}, {2, 1, 0}, {1, 0, 2}, {1, 2, 0}, {2, 0, 1}};
                return Of({{n[0], n[1], n[2]}}, {{"perm", perms[n.Choose(5)]}});
              },
          .size_count = 3};
}

OpDefinition MatrixTranspose() {
  return {
      .name = "MatrixTranspose",
      .operands = "x",
      .dtypes = AllDTypes(),
      .meaning = "Swaps the last two axes.",
      .runner = Runner::kHost,
      .shape_rule =
          [](Inference& in) {
            in.Require(in.rank(0) >= 2, "x must have a rank of at least 2");
            Shape shape = in.shape(0);
            std::reverse(shape.end() - 2, shape.end());
            in.Output(in.T(), shape);
          },
      .expand = By([](const Expanding& f) {
        Integers perm = Ascending(0, f.In(0).rank());
        std::reverse(perm.end() - 2, perm.end());
        return f.In(0).Transpose(perm);
      }),
      .gradient = [](Backward& b) { return b.ops("MatrixTranspose", {b.dy}); },
      .samples = []() -> Samples {
        return {Of({{2, 3}}), Of({{2, 3, 4}}), Of({{2, 0, 3}})};
      }};
}

void ConcatRule(Inference& in) {
  const int64_t axis = in.Axis(in.Get<int64_t>("axis"), in.rank(0));
  Shape shape = in.shape(0);
  int64_t total = 0;
  for (size_t i = 0; i < in.signature().inputs.size(); ++i) {
    in.T({0, i});
    in.RequireRank(i, in.rank(0));
    shape[axis] = in.shape(i)[axis];
    shape = in.Merge(shape, in.shape(i), "the other dimensions");
    total = in.Plus(total, shape[axis]);
  }
  shape[axis] = total;
  in.Output(in.T(), shape);
}

OpDefinition Concat() {
  return {.name = "Concat",
          .operands = "x, ...",
          .input_count = kOneOrMore,
          .dtypes = AllDTypes(),
          .attributes = {Optional({"axis", 0})},
          .meaning =
              "Joins the inputs along `axis`, in which alone they may "
              "differ.",
          .shape_rule = ConcatRule,
          .gradient =
              [](Backward& b) {
                const int64_t axis = b.Get<int64_t>("axis");
                int64_t begin = 0;
                for (size_t i = 0; i < b.input; ++i) begin += b.shape(i)[axis];
                return b.Dy().Slice(axis, begin, b.shape(b.input)[axis]);
              },
          .samples = []() -> Samples {
            return {Of({{2, 3}, {1, 3}}),
                    Of({{2, 1, 2}, {2, 0, 2}, {2, 3, 2}}, {{"axis", 1}}),
                    Of({{2, 3}, {2, 1}}, {{"axis", -1}}),
                    Of({{3}}),
                    Of({{0, 2}, {0, 3}}, {{"axis", 1}}),
                    Of({{kLong}, {3}})};
          },
          // A cache grows by a token, and ViT's class token joins the patches.
          .model_samples = []() -> Samples {
            return {Of({{1, 12, 255, 64}, {1, 12, 1, 64}}, {{"axis", 2}}),
                    Of({{1, 1, 768}, {1, 196, 768}}, {{"axis", 1}})};
          },
          .sized =
              [](const Sizes& n) {
                const Shape whole = {n[0], n[1], n[2]};
                Shape part = whole;
                part[n.Choose(3)] = 1;
                return Of({whole, part, whole}, {{"axis", n.Choose(3)}});
              },
          .size_count = 3};
}

void PadRule(Inference& in) {
  const Integers& paddings = in.Get<Integers>("paddings");
  const std::string& mode = in.Get<std::string>("mode");
  in.Require(std::ssize(paddings) == 2 * in.rank(0),
             "paddings must have two integers for each axis");
  Shape shape = in.shape(0);
  for (size_t i = 0; i < paddings.size(); ++i) {
    const int64_t size = in.shape(0)[i / 2];
    in.Require(paddings[i] >= 0, "a padding is negative");
    in.Require(mode == "CONSTANT" || size == kUnknown || paddings[i] == 0 ||
                   paddings[i] <= size - (mode == "REFLECT"),
               "axis ", i / 2, " is too short to mirror");
    shape[i / 2] = in.Plus(shape[i / 2], paddings[i]);
  }
  in.Output(in.T(), shape);
}

// For a mirrored axis of x, which element each of the output's comes from.
Term Mirrored(const Formula& f, int64_t axis) {
  const int64_t size = f.shape(0)[axis];
  const int64_t before = f.Get<Integers>("paddings")[2 * axis];
  const int64_t after = f.Get<Integers>("paddings")[2 * axis + 1];
  const int64_t edge = f.Get<std::string>("mode") == "SYMMETRIC";
  Integers sources = Ascending(-before, size + after);
  for (int64_t& i : sources) {
    i = i < 0 ? -i - edge : i >= size ? 2 * (size - 1) - i + edge : i;
  }
  return f.Constant({std::ssize(sources)}, sources);
}

Term PadByAxes(const Expanding& f) {
  const double value = f.Get<double>("value");
  Term x = f.In(0);
  if (x.count() == 0) return f.Fill(f.output(), value);
  const Integers& paddings = f.Get<Integers>("paddings");
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    if (x.size(axis) == f.output().shape[axis]) continue;
    x = f.Get<std::string>("mode") == "CONSTANT"
            ? x.Margins(axis, paddings[2 * axis], paddings[2 * axis + 1], value)
            : x.Gather(axis, Mirrored(f, axis));
  }
  return x;
}

// Axis by axis, drops each margin or folds it back onto what it mirrored.
Tensor PadGradient(Backward& b) {
  if (b.In(0).count() == 0) return {};
  Term gradient = b.Dy();
  for (int64_t axis = 0; axis < gradient.rank(); ++axis) {
    Integers shape = ListOf(gradient.shape());
    const int64_t size = b.shape(0)[axis];
    if (std::exchange(shape[axis], size) == size) continue;
    gradient =
        b.Get<std::string>("mode") == "CONSTANT"
            ? gradient.Slice(axis, b.Get<Integers>("paddings")[2 * axis], size)
            : gradient.With("GatherGrad", {Mirrored(b, axis)},
                            {{"axis", axis}, {"shape", shape}});
  }
  return gradient;
}

OpDefinition Pad() {
  const auto pad = [](Shape shape, Integers paddings, const char* mode) {
    return Of(
        {std::move(shape)},
        {{"paddings", std::move(paddings)}, {"mode", mode}, {"value", 3}});
  };
  return {.name = "Pad",
          .operands = "x",
          .dtypes = AllDTypes(),
          .attributes = {Required({"paddings", Integers{}}),
                         Choice("mode", {"CONSTANT", "REFLECT", "SYMMETRIC"}),
                         Optional({"value", 0.0})},
          .meaning =
              "`paddings` is how much to add before and after each axis in "
              "turn. `CONSTANT` adds `value`, converted as for Fill. "
              "`REFLECT` mirrors x without its edge, and `SYMMETRIC` with it, "
              "each at most once.",
          .shape_rule = PadRule,
          .expand = By(PadByAxes),
          .gradient = PadGradient,
          .samples = [=]() -> Samples {
            return {pad({2, 3}, {1, 0, 2, 1}, "CONSTANT"),
                    pad({3, 4}, {2, 1, 0, 3}, "REFLECT"),
                    pad({2, 3}, {2, 1, 3, 3}, "SYMMETRIC"),
                    pad({2, 3, 2}, {0, 0, 1, 2, 0, 0}, "REFLECT"),
                    pad({}, {}, "CONSTANT"),
                    pad({0, 2}, {1, 1, 0, 1}, "CONSTANT"),
                    pad({0, 2}, {0, 0, 1, 1}, "REFLECT"),
                    pad({kLong}, {2, 2}, "SYMMETRIC")};
          },
          // An image before its first convolution, and ten seconds of sound.
          .model_samples = [=]() -> Samples {
            return {pad({3, 224, 224}, {0, 0, 3, 3, 3, 3}, "CONSTANT"),
                    pad({1, 160'000}, {0, 0, 200, 200}, "REFLECT")};
          },
          .sized =
              [=](const Sizes& n) {
                const char* modes[] = {"CONSTANT", "REFLECT", "SYMMETRIC"};
                return pad({n[0] + 1, n[1] + 1}, {1, n[0], n[1], 1},
                           modes[n.Choose(3)]);
              },
          .size_count = 2};
}

OpDefinition Reverse() {
  return {
      .name = "Reverse",
      .operands = "x",
      .dtypes = AllDTypes(),
      .attributes = {Required({"axes", Integers{}})},
      .meaning = "Reverses the order along each of `axes`.",
      .shape_rule =
          [](Inference& in) {
            in.Axes(in.Get<Integers>("axes"), in.rank(0));
            Unchanged(in);
          },
      .expand = By([](const Expanding& f) {
        Term x = f.In(0);
        if (x.count() == 0) return x;
        for (const int64_t axis : f.Get<Integers>("axes")) {
          x = x.Gather(axis, f.Index(x.size(axis) - 1) - f.Iota(x.size(axis)));
        }
        return x;
      }),
      .gradient =
          [](Backward& b) { return b.ops("Reverse", {b.dy}, b.op.attributes); },
      .samples = []() -> Samples {
        return {Of({{2, 3}}, {{"axes", Integers{0}}}),
                Of({{2, 3, 4}}, {{"axes", Integers{-1, 0}}}),
                Of({Shape{}}, {{"axes", Integers{}}}),
                Of({{0, 3}}, {{"axes", Integers{0, 1}}}),
                Of({{kLong}}, {{"axes", Integers{0}}})};
      },
      .model_samples = []() -> Samples {
        return {Of({{3, 224, 224}}, {{"axes", Integers{2}}})};
      },
      .sized =
          [](const Sizes& n) {
            const Integers axes[] = {{1}, {0}, {0, 1}};
            return Of({{n[0], n[1]}}, {{"axes", axes[n.Choose(3)]}});
          },
      .size_count = 2};
}

}  // namespace

OpGroup Rearranging() {
  return {"Filling and rearranging", "",
          Together({Filling(),
                    {Reshape(), Bitcast(), StopGradient(), Transpose(),
                     MatrixTranspose(), Concat(), Pad(), Reverse()},
                    Slicing()})};
}

}  // namespace mortise::ops
