#include "translations/use.h"

namespace mortise::onnx {

Expr Use::operator[](size_t input) const {
  const Expr x(call_, call_[input]);
  return widens_ ? x.Widened() : x;
}

Exprs Use::inputs() const {
  Exprs all = {(*this)[0]};
  for (size_t i = 1; i < call_.input_count(); ++i) all.push_back((*this)[i]);
  return all;
}

int64_t Use::Integer(std::string_view name, int64_t otherwise) const {
  return node().Get<int64_t>(name, otherwise);
}

bool Use::Flag(std::string_view name, bool otherwise) const {
  return Integer(name, otherwise) != 0;
}

double Use::Real(std::string_view name, double otherwise) const {
  return node().Get<double>(name, otherwise);
}

std::string Use::Text(std::string_view name, const char* otherwise) const {
  return node().Get<std::string>(name, otherwise);
}

Integers Use::List(std::string_view name, Integers otherwise) const {
  return node().Get<Integers>(name, std::move(otherwise));
}

int64_t Use::Count(std::string_view name, int64_t otherwise) const {
  const int64_t count = Integer(name, otherwise);
  Require(count >= 1 && count <= INT32_MAX, name, " must be from 1 to ",
          INT32_MAX, ", but is ", count);
  return count;
}

Integers Use::ListOrInput(std::string_view name, size_t input) const {
  return has(input) ? call_.IntegersOf(call_[input]) : List(name);
}

}  // namespace mortise::onnx
