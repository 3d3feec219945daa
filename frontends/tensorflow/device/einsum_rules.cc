// Einsum, as transposes around one MatMul.

#include <algorithm>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "device/rules.h"

namespace mortise::tensorflow {
namespace {

// A character for each axis. The axes of an ellipsis get the characters 1, 2,
// 3 and so on, counting from the last, since that is how they are broadcast.
using Labels = std::string;

bool Has(const Labels& labels, char label) {
  return labels.find(label) != Labels::npos;
}

bool IsOfEllipsis(char label) { return label <= MORTISE_MAX_RANK; }

// Nothing if the term is malformed, or repeats a label to take a diagonal.
std::optional<Labels> ParseLabels(std::string term, int64_t ellipsis_rank) {
  Labels unnamed;
  for (int64_t i = ellipsis_rank; i > 0; --i) unnamed += static_cast<char>(i);
  const size_t dots = term.find("...");
  if (dots != std::string::npos) term.erase(dots, 3);
  for (const char label : term) {
    if (!absl::ascii_isalpha(label) || term.find(label) != term.rfind(label)) {
      return std::nullopt;
    }
  }
  if (dots != std::string::npos) return term.insert(dots, unnamed);
  return unnamed.empty() ? std::optional(term) : std::nullopt;
}

// The labels that are in `others` too, or with `wanted` false those that are
// not.
Labels Among(Labels labels, const Labels& others, bool wanted = true) {
  std::erase_if(labels, [&](char one) { return Has(others, one) != wanted; });
  return labels;
}

// A tensor whose axes have labels.
struct Labelled {
  Labels labels;
  std::map<char, int64_t> sizes;
  Tensor tensor;

  // An axis that it lacks has a size of 1.
  Shape ShapeOf(const Labels& axes) const {
    Shape shape;
    for (const char label : axes) {
      shape.push_back(Has(labels, label) ? sizes.at(label) : 1);
    }
    return shape;
  }

  Integers AxesOf(const Labels& some) const {
    Integers axes;
    for (const char label : Among(some, labels)) {
      axes.push_back(static_cast<int64_t>(labels.find(label)));
    }
    return axes;
  }

  void SumAllBut(Call& c, const Labels& kept) {
    const Integers axes = AxesOf(Among(labels, kept, false));
    if (!axes.empty()) tensor = c("Sum", {tensor}, {{"axes", axes}});
    labels = Among(labels, kept);
  }

  Tensor Ordered(Call& c, const Labels& order) const {
    return c.Transpose(tensor, AxesOf(order));
  }

  Tensor AsMatrices(Call& c, const Labels& batch, const Labels& rows,
                    const Labels& columns) const {
    Shape shape = ShapeOf(batch);
    shape.push_back(ElementCount(ShapeOf(rows)));
    shape.push_back(ElementCount(ShapeOf(columns)));
    return c.Reshape(Ordered(c, batch + rows + columns), shape);
  }
};

// Nothing if the sizes of the two do not fit.
std::optional<Labelled> Contract(Call& c, Labelled a, Labelled b,
                                 const Labels& output) {
  Labelled y;
  y.sizes = a.sizes;
  for (const auto& [label, size] : b.sizes) {
    int64_t& both = y.sizes.emplace(label, size).first->second;
    if (both == size) continue;
    if (!IsOfEllipsis(label) || (both != 1 && size != 1)) return std::nullopt;
    both *= size;
  }
  a.SumAllBut(c, output + b.labels);
  b.SumAllBut(c, output + a.labels);
  const Labels batch = Among(Among(output, a.labels), b.labels);
  const Labels inner = Among(a.labels, output, false);
  const Labels rows = Among(a.labels, b.labels, false);
  const Labels columns = Among(b.labels, a.labels, false);
  if (batch.size() + 2 > MORTISE_MAX_RANK) return std::nullopt;
  y.labels = batch + rows + columns;
  y.tensor = c.Reshape(c("MatMul", {a.AsMatrices(c, batch, rows, inner),
                                    b.AsMatrices(c, batch, inner, columns)}),
                       y.ShapeOf(y.labels));
  return y;
}

bool Einsum(Call& c) {
  const std::vector<std::string> sides =
      absl::StrSplit(c.attribute("equation").text, "->");
  if (sides.size() != 2) return false;
  const std::vector<std::string> terms = absl::StrSplit(sides[0], ',');
  if (terms.size() != c.input_count() || terms.size() > 2) return false;
  std::vector<Labelled> x(terms.size());
  Labels all;
  int64_t ellipsis_rank = 0;
  for (size_t i = 0; i < x.size(); ++i) {
    const int64_t unnamed = c.rank(i) - std::ssize(terms[i]) +
                            std::count(terms[i].begin(), terms[i].end(), '.');
    const std::optional<Labels> labels = ParseLabels(terms[i], unnamed);
    if (!labels || unnamed < 0) return false;
    ellipsis_rank = std::max(ellipsis_rank, unnamed);
    all += x[i].labels = *labels;
    for (int64_t axis = 0; axis < c.rank(i); ++axis) {
      x[i].sizes[(*labels)[axis]] = c.shape(i)[axis];
    }
  }
  const std::optional<Labels> output = ParseLabels(sides[1], ellipsis_rank);
  if (!output || Among(*output, all) != *output ||
      output->size() > MORTISE_MAX_RANK) {
    return false;
  }
  for (size_t i = 0; i < x.size(); ++i) x[i].tensor = c[i];
  std::optional<Labelled> y =
      x.size() == 1 ? x[0] : Contract(c, x[0], x[1], *output);
  if (!y) return false;
  y->SumAllBut(c, *output);
  return c.Give(y->Ordered(c, *output));
}

}  // namespace

Rules EinsumRules() { return {{"Einsum", "T*", Rule::kNumbers, Einsum}}; }

}  // namespace mortise::tensorflow
