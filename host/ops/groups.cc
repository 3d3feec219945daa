#include "groups.h"

namespace mortise::ops {

std::vector<DType> Floats() { return {kFloat32, kFloat64}; }
std::vector<DType> Numbers() { return {kFloat32, kFloat64, kInt32, kInt64}; }

AttributeDefinition Optional(Attribute standard) {
  return {std::move(standard)};
}

AttributeDefinition Required(Attribute of_its_type) {
  return {std::move(of_its_type), AttributeDefinition::kRequired};
}

AttributeDefinition FromInputs(Attribute of_its_type) {
  return {std::move(of_its_type), AttributeDefinition::kFromInputs};
}

AttributeDefinition Boolean(const char* name) {
  return {.standard = {name, 0}, .is_boolean = true};
}

AttributeDefinition Choice(const char* name, std::vector<std::string> choices) {
  // NOLINTNEXTLINE(bugprone-use-after-move): Braces evaluate in order.
  return {.standard = {name, choices[0]}, .choices = std::move(choices)};
}

AttributeDefinition DTypeChoice(const std::vector<DType>& choices) {
  std::vector<std::string> names;
  names.reserve(choices.size());
  for (const DType dtype : choices) names.push_back(ToString(dtype));
  return Choice("dtype", std::move(names));
}

void Unchanged(Inference& in) { in.Output(in.T(), in.shape(0)); }

SampleInput Any(Shape shape, DType dtype) {
  return {std::move(shape), SampleInput::kAny, dtype};
}

SampleInput Positive(Shape shape) {
  return {std::move(shape), SampleInput::kPositive};
}

SampleInput Below(double bound, Shape shape, DType dtype) {
  return {std::move(shape), SampleInput::kBelow, dtype, {bound}};
}

SampleInput Listed(Shape shape, std::vector<double> values, DType dtype) {
  return {std::move(shape), SampleInput::kListed, dtype, std::move(values)};
}

Sample Of(std::initializer_list<Shape> shapes,
          std::vector<Attribute> attributes) {
  Sample sample{{}, std::move(attributes)};
  for (const Shape& shape : shapes) sample.inputs.push_back(Any(shape));
  return sample;
}

Sample With(std::vector<SampleInput> inputs,
            std::vector<Attribute> attributes) {
  return {std::move(inputs), std::move(attributes)};
}

Sample Refused(std::vector<SampleInput> inputs,
               std::vector<Attribute> attributes) {
  return {std::move(inputs), std::move(attributes), true};
}

Samples AnyShapes() {
  return {Of({{2, 3}}), Of({Shape{}}), Of({{0, 3}}), Of({{37}}), Of({{kLong}})};
}

}  // namespace mortise::ops
