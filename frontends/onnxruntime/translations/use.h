#ifndef MORTISE_FRONTENDS_ONNXRUNTIME_TRANSLATIONS_USE_H_
#define MORTISE_FRONTENDS_ONNXRUNTIME_TRANSLATIONS_USE_H_

#include <string>
#include <string_view>

#include "translations/expr.h"

namespace mortise::onnx {

// What a translation is given: the inputs and attributes of one node.
class Use {
 public:
  // With `widens`, an input that is a 16-bit float is given as float32.
  Use(Call& call, bool widens) : call_(call), widens_(widens) {}

  Call& call() const { return call_; }
  const Node& node() const { return call_.node(); }
  int opset() const { return node().opset; }
  bool has(size_t input) const { return call_.has(input); }
  bool wants(size_t output) const { return node().has_output(output); }
  DType output_dtype(size_t i = 0) const { return node().outputs[i].dtype(); }

  // Fails if the input is left out.
  Expr operator[](size_t input) const;
  // Gives no value if the input is left out.
  Expr Optional(size_t i) const { return has(i) ? (*this)[i] : Expr(); }
  Exprs inputs() const;

  // These give attributes.
  int64_t Integer(std::string_view name, int64_t otherwise = 0) const;
  bool Flag(std::string_view name, bool otherwise = false) const;
  double Real(std::string_view name, double otherwise = 0) const;
  std::string Text(std::string_view name, const char* otherwise = "") const;
  Integers List(std::string_view name, Integers otherwise = {}) const;
  // Fails unless the attribute is from 1 to 2^31 - 1, so that it can be divided
  // by, and multiplied by another such, with no further check.
  int64_t Count(std::string_view name, int64_t otherwise = 0) const;

  // Gives a list that older opsets have as an attribute and newer ones as an
  // input, whose elements are then demanded. It is empty if there is neither.
  Integers ListOrInput(std::string_view name, size_t input) const;

  template <typename... Pieces>
  void Require(bool met, const Pieces&... cause) const {
    if (!met) call_.Fail(cause...);
  }

 private:
  Call& call_;
  const bool widens_;
};

}  // namespace mortise::onnx

#endif  // MORTISE_FRONTENDS_ONNXRUNTIME_TRANSLATIONS_USE_H_
