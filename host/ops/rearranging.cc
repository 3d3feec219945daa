// Ops that make tensors, or move elements by a fixed pattern.

#include <algorithm>

#include "groups.h"

namespace mortise::ops {
namespace {

Tensor Slice(Backward& b, const Tensor& tensor, Integers begin,
             const Shape& size) {
  return b.ops("Slice", {tensor},
               {{"begin", std::move(begin)}, {"size", ListOf(size)}});
}

// Puts a tensor of shape `part` at `begin` in zeros of shape `whole`.
Tensor Embed(Backward& b, const Tensor& tensor, const Shape& part,
             const Integers& begin, const Shape& whole) {
  Integers paddings;
  for (size_t axis = 0; axis < whole.size(); ++axis) {
    paddings.push_back(begin[axis]);
    paddings.push_back(whole[axis] - begin[axis] - part[axis]);
  }
  return b.ops("Pad", {tensor}, {{"paddings", paddings}});
}

OpDefinition Fill() {
  return {
      .name = "Fill",
      .input_count = 0,
      .dtypes = AllDTypes(),
      .attributes = {Required({"shape", Integers{}}), DTypeChoice(AllDTypes()),
                     Optional({"value", 0.0})},
      .meaning =
          "`value` everywhere, converted to T, the attribute "
          "`dtype`, as Cast would from float64.",
      .shape_rule =
          [](Inference& in) {
            in.Output(in.DTypeAttribute(), in.ShapeAttribute("shape"));
          },
      .samples =
          [] {
            const auto fill = [](Integers shape, double value) {
              return Of({}, {{"shape", std::move(shape)}, {"value", value}});
            };
            return Samples{fill({2, 3}, 7.1), fill({}, 0), fill({3}, -1e30),
                           fill({0, 3}, 1), fill({kLong}, 3)};
          }};
}

OpDefinition FillLike() {
  return {.name = "FillLike",
          .operands = "x",
          .dtypes = AllDTypes(),
          .attributes = {Optional({"value", 0.0})},
          .meaning = "Fill, with the dtype and shape of x.",
          .runner = Runner::kHost,
          .shape_rule = Unchanged,
          .expand =
              [](OpChain& ops, const Signature& signature,
                 const std::vector<Tensor>&) {
                const TensorType& type = signature.inputs[0];
                return std::vector{ops("Fill", {},
                                       {{"shape", ListOf(type.shape)},
                                        {"dtype", ToString(type.dtype)},
                                        signature.op.attributes[0]})};
              },
          .gradient = [](Backward&) { return Tensor(); },
          .samples = AnyShapes};
}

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
          .gradient = [](Backward& b) { return b.Reshape(b.dy, b.shape(0)); },
          .samples = []() -> Samples {
            return {Of({{2, 6}}, {{"shape", Integers{3, -1}}}),
                    Of({{1, 1}}, {{"shape", Integers{}}}),
                    Of({{0, 3}}, {{"shape", Integers{2, 0}}})};
          }};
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
                const Integers& perm = b.Get<Integers>("perm");
                Integers inverse(perm.size());
                for (int64_t i = 0; i < std::ssize(perm); ++i)
                  inverse[perm[i]] = i;
                return b.ops("Transpose", {b.dy}, {{"perm", inverse}});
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
          }};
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
      .expand =
          [](OpChain& ops, const Signature& signature,
             const std::vector<Tensor>& x) {
            Integers perm = Ascending(0, std::ssize(signature.inputs[0].shape));
            std::reverse(perm.end() - 2, perm.end());
            return std::vector{ops("Transpose", x, {{"perm", perm}})};
          },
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
                Integers begin(b.shape(0).size());
                for (size_t i = 0; i < b.input; ++i)
                  begin[axis] += b.shape(i)[axis];
                return Slice(b, b.dy, begin, b.shape(b.input));
              },
          .samples = []() -> Samples {
            return {Of({{2, 3}, {1, 3}}),
                    Of({{2, 1, 2}, {2, 0, 2}, {2, 3, 2}}, {{"axis", 1}}),
                    Of({{2, 3}, {2, 1}}, {{"axis", -1}}),
                    Of({{3}}),
                    Of({{0, 2}, {0, 3}}, {{"axis", 1}}),
                    Of({{kLong}, {3}})};
          }};
}

void SliceRule(Inference& in) {
  const Integers& begin = in.Get<Integers>("begin");
  Integers& size = in.Get<Integers>("size");
  in.Require(std::ssize(begin) == in.rank(0) && size.size() == begin.size(),
             "begin and size must have one integer for each axis");
  for (size_t axis = 0; axis < size.size(); ++axis) {
    const int64_t whole = in.shape(0)[axis];
    in.Require(begin[axis] >= 0 && size[axis] >= -1 &&
                   (whole == kUnknown ||
                    std::max<int64_t>(size[axis], 0) <= whole - begin[axis]),
               "the slice does not lie within axis ", axis);
    if (size[axis] == -1 && whole != kUnknown) size[axis] = whole - begin[axis];
  }
  in.Output(in.T(), {size.begin(), size.end()});
}

OpDefinition Slice() {
  return {.name = "Slice",
          .operands = "x",
          .dtypes = AllDTypes(),
          .attributes = {Required({"begin", Integers{}}),
                         Required({"size", Integers{}})},
          .meaning =
              "`size` elements from `begin`, along each axis. A size of "
              "-1 is all that remains; a device gets the number.",
          .shape_rule = SliceRule,
          .gradient =
              [](Backward& b) {
                return Embed(b, b.dy, b.output_shape(),
                             b.Get<Integers>("begin"), b.shape(0));
              },
          .samples =
              [] {
                const auto slice = [](Shape shape, Integers begin,
                                      Integers size) {
                  return Of({std::move(shape)}, {{"begin", std::move(begin)},
                                                 {"size", std::move(size)}});
                };
                return Samples{slice({4, 5}, {1, 2}, {2, -1}),
                               slice({3, 4, 2}, {1, 1, 0}, {2, 2, 2}),
                               slice({}, {}, {}),
                               slice({3, 2}, {3, 0}, {0, 2}),
                               slice({0, 2}, {0, 1}, {-1, 1}),
                               slice({kLong + 2}, {1}, {kLong})};
              }};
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

// Axis by axis, folds each margin back onto what it mirrored.
Tensor PadGradient(Backward& b) {
  const Integers& paddings = b.Get<Integers>("paddings");
  const std::string& mode = b.Get<std::string>("mode");
  const int64_t edge = mode == "REFLECT";
  Shape shape = b.output_shape();
  Tensor gradient = b.dy;
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    const int64_t before = paddings[2 * axis];
    const int64_t after = paddings[2 * axis + 1];
    const int64_t size = shape[axis] = b.shape(0)[axis];
    if (before == 0 && after == 0) continue;
    const auto at = [&](int64_t offset) {
      Integers begin(shape.size());
      begin[axis] = offset;
      return begin;
    };
    const Tensor padded = gradient;
    const auto fold = [&](int64_t from, int64_t count, int64_t to) {
      if (mode == "CONSTANT" || count == 0) return;
      Shape margin = shape;
      margin[axis] = count;
      const Tensor mirrored =
          b.ops("Reverse", {Slice(b, padded, at(from), margin)},
                {{"axes", Integers{axis}}});
      gradient =
          b.ops("Add", {gradient, Embed(b, mirrored, margin, at(to), shape)});
    };
    gradient = Slice(b, padded, at(before), shape);
    fold(0, before, edge);
    fold(before + size, after, size - after - edge);
  }
  return gradient;
}

OpDefinition Pad() {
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
          .gradient = PadGradient,
          .samples = [] {
            const auto pad = [](Shape shape, Integers paddings,
                                const char* mode) {
              return Of({std::move(shape)}, {{"paddings", std::move(paddings)},
                                             {"mode", mode},
                                             {"value", 3}});
            };
            return Samples{pad({2, 3}, {1, 0, 2, 1}, "CONSTANT"),
                           pad({3, 4}, {2, 1, 0, 3}, "REFLECT"),
                           pad({2, 3}, {2, 1, 3, 3}, "SYMMETRIC"),
                           pad({2, 3, 2}, {0, 0, 1, 2, 0, 0}, "REFLECT"),
                           pad({}, {}, "CONSTANT"),
                           pad({0, 2}, {1, 1, 0, 1}, "CONSTANT"),
                           pad({0, 2}, {0, 0, 1, 1}, "REFLECT"),
                           pad({kLong}, {2, 2}, "SYMMETRIC")};
          }};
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
      .gradient =
          [](Backward& b) { return b.ops("Reverse", {b.dy}, b.op.attributes); },
      .samples = []() -> Samples {
        return {Of({{2, 3}}, {{"axes", Integers{0}}}),
                Of({{2, 3, 4}}, {{"axes", Integers{-1, 0}}}),
                Of({Shape{}}, {{"axes", Integers{}}}),
                Of({{0, 3}}, {{"axes", Integers{0, 1}}}),
                Of({{kLong}}, {{"axes", Integers{0}}})};
      }};
}

}  // namespace

OpGroup Rearranging() {
  return {"Filling and rearranging",
          "",
          {Fill(), FillLike(), Reshape(), StopGradient(), Transpose(),
           MatrixTranspose(), Concat(), Slice(), Pad(), Reverse()}};
}

}  // namespace mortise::ops
