// MatMul, Gemm and Einsum.

#include "translations/products.h"

#include <algorithm>

#include "translations/table.h"

namespace mortise::onnx {
namespace {

Expr MatMul(const Use& u) {
  return ProductAsNumPy(
      u[0], u[1], [](const Expr& a, const Expr& b) { return a.MatMul(b); });
}

// Scales integers in float64, and 16-bit floats in float32.
Expr Scaled(const Expr& x, double factor) {
  if (factor == 1) return x;
  return (x.Cast(IsFloat(x.dtype()) ? Wide(x.dtype()) : kFloat64) * factor)
      .Cast(x.dtype());
}

Expr FusedMatMul(const Use& u) {
  const bool a_turns = u.Flag("transA") && u[0].rank() > 1;
  const bool b_turns = u.Flag("transB") && u[1].rank() > 1;
  return ProductAsNumPy(u[0], u[1], [&](const Expr& a, const Expr& b) {
    return Scaled(a.MatMul(b, a_turns, b_turns), u.Real("alpha", 1));
  });
}

Expr Gemm(const Use& u) {
  const Expr y = Scaled(
      u[0].OfRank(2).MatMul(u[1].OfRank(2), u.Flag("transA"), u.Flag("transB")),
      u.Real("alpha", 1));
  if (!u.has(2) || u.Real("beta", 1) == 0) return y;
  const Expr c = Scaled(u[2], u.Real("beta", 1));
  if (c.rank() > 0 && c.rank() <= 2 && c.size(-1) == y.size(1) &&
      c.count() == y.size(1)) {
    return y.Biased(c.Flat());
  }
  return (y + c).Reshape(y.shape());
}

bool ScalesIntegersByFraction(const Node& node) {
  const auto is_whole = [&](const char* name) {
    const double factor = node.Get<double>(name, 1);
    return factor == std::trunc(factor);
  };
  return !IsFloat(node.inputs[0].dtype()) &&
         !(is_whole("alpha") && is_whole("beta"));
}

// An operand of Einsum, with a letter for each axis. The axes of an ellipsis
// have the characters 1, 2 and so on, counted from its end.
struct Labelled {
  bool has(char label) const { return labels.find(label) != std::string::npos; }
  int64_t axis(char label) const { return labels.find(label); }

  // `order` has each of the labels once.
  Expr Arranged(const std::string& order) const {
    Integers perm;
    for (const char label : order) perm.push_back(axis(label));
    return value.Transpose(perm);
  }

  void TakeDiagonals() {
    for (size_t i = 0; i < labels.size();) {
      const size_t twin = labels.find(labels[i], i + 1);
      if (twin == std::string::npos) {
        ++i;
        continue;
      }
      const int64_t at = i, size = value.size(at);
      Integers diagonal;
      for (int64_t j = 0; j < size; ++j) diagonal.push_back(j * size + j);
      value = value.MoveAxis(twin, at + 1)
                  .Regroup(at, at + 2, {size * size})
                  .Gather(at, value.Indices(diagonal));
      labels.erase(twin, 1);
    }
  }

  void SumAllBut(const std::string& needed) {
    Integers axes;
    std::string kept;
    for (const char label : labels) {
      if (needed.find(label) == std::string::npos) {
        axes.push_back(axis(label));
      } else {
        kept += label;
      }
    }
    value = value.Reduce("Sum", axes, false);
    labels = kept;
  }

  Expr value;
  std::string labels;
};

// Multiplies two operands, and sums over each label that is not `needed`.
Labelled Contract(Labelled a, Labelled b, const std::string& needed) {
  a.SumAllBut(needed + b.labels);
  b.SumAllBut(needed + a.labels);
  std::string batch, rows, depth, columns;
  for (const char label : a.labels) {
    const bool stays = needed.find(label) != std::string::npos;
    (!b.has(label) ? rows : stays ? batch : depth) += label;
  }
  for (const char label : b.labels) {
    if (!a.has(label)) columns += label;
  }
  // MatMul broadcasts the batch, but not the depth.
  for (const char label : depth) {
    Shape left = a.value.shape(), right = b.value.shape();
    int64_t &in_a = left[a.axis(label)], &in_b = right[b.axis(label)];
    if (in_a == 1) in_a = in_b;
    if (in_b == 1) in_b = in_a;
    a.value = a.value.BroadcastTo(left);
    b.value = b.value.BroadcastTo(right);
  }
  const int64_t first = std::ssize(batch), a_cut = first + std::ssize(rows),
                b_cut = first + std::ssize(depth);
  const Expr x = a.Arranged(batch + rows + depth);
  const Expr w = b.Arranged(batch + depth + columns);
  const Expr y =
      x.Regroup(first, x.rank(), {x.Span(first, a_cut), x.Span(a_cut)})
          .MatMul(w.Regroup(first, w.rank(),
                            {w.Span(first, b_cut), w.Span(b_cut)}));
  return {y.Regroup(
              first, first + 2,
              Joined({Part(x.shape(), first, a_cut), Part(w.shape(), b_cut)})),
          batch + rows + columns};
}

std::string WithEllipsis(std::string term, int64_t axes) {
  const size_t at = term.find("...");
  if (at == std::string::npos) return term;
  term.erase(at, 3);
  for (int64_t label = 1; label <= axes; ++label) {
    term.insert(at, 1, static_cast<char>(label));
  }
  return term;
}

Expr Einsum(const Use& u) {
  std::string equation = u.Text("equation");
  std::erase(equation, ' ');
  const size_t arrow = equation.find("->");
  std::string terms = equation.substr(0, arrow) + ",", all;
  std::vector<Labelled> operands;
  int64_t broadcast = 0;
  for (const Expr& x : u.inputs()) {
    const size_t comma = terms.find(',');
    u.Require(comma != std::string::npos, "the equation has too few terms");
    const int64_t spare = x.rank() - static_cast<int64_t>(comma) + 3;
    if (terms.find("...") < comma) broadcast = std::max(broadcast, spare);
    operands.push_back({x, WithEllipsis(terms.substr(0, comma), spare)});
    x.OfRank(std::ssize(operands.back().labels));
    all += operands.back().labels;
    operands.back().TakeDiagonals();
    terms.erase(0, comma + 1);
  }
  u.Require(terms.empty(), "the equation has too many terms");

  std::string result = "...";
  for (char label = 'A'; label <= 'z'; ++label) {
    if (std::ranges::count(all, label) == 1) result += label;
  }
  if (arrow != std::string::npos) result = equation.substr(arrow + 2);
  result = WithEllipsis(result, broadcast);

  Labelled y = operands[0];
  for (size_t i = 1; i < operands.size(); ++i) {
    std::string needed = result;
    for (size_t j = i + 1; j < operands.size(); ++j)
      needed += operands[j].labels;
    y = Contract(y, operands[i], needed);
  }
  y.SumAllBut(result);
  return y.Arranged(result);
}

}  // namespace

Expr ProductAsNumPy(
    const Expr& a, const Expr& b,
    absl::FunctionRef<Expr(const Expr&, const Expr&)> multiply) {
  Expr y = multiply(a.rank() == 1 ? a.Unsqueeze(0) : a,
                    b.rank() == 1 ? b.Unsqueeze(1) : b);
  if (a.rank() == 1) y = y.At(-2, 0);
  return b.rank() == 1 ? y.At(-1, 0) : y;
}

void AddProducts(Table& table) {
  table.Add("MatMul", 1, 13, MatMul).Carried();
  table.AddMicrosoft("FusedMatMul", FusedMatMul)
      .Takes("alpha transA transB transBatchA=0 transBatchB=0")
      .Operands(2, 1);
  table.Add("Gemm", 7, 13, Gemm)
      .Takes("alpha beta transA transB")
      .Unless("it scales integers by a fraction", ScalesIntegersByFraction);
  table.Add("Einsum", 12, 28, Einsum).Takes("equation");
}

}  // namespace mortise::onnx
