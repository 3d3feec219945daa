#include "groups.h"

namespace mortise::ops {

Definitions Together(std::initializer_list<Definitions> parts) {
  Definitions all;
  for (const Definitions& part : parts) {
    all.insert(all.end(), part.begin(), part.end());
  }
  return all;
}

std::vector<DType> WideFloats() { return {kFloat32, kFloat64}; }
std::vector<DType> Floats() {
  return {kFloat32, kFloat64, kFloat16, kBFloat16};
}
std::vector<DType> Numbers() {
  std::vector<DType> numbers = AllDTypes();
  std::erase(numbers, kBool);
  return numbers;
}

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

AttributeDefinition RequiredDType(const std::vector<DType>& choices) {
  return {.standard = {"dtype", std::string()},
          .absent = AttributeDefinition::kRequired,
          .choices = DTypeChoice(choices).choices};
}

AttributeDefinition DataFormat() {
  return Choice("data_format", {"NHWC", "NCHW"});
}

int64_t ChannelAxis(const Op& op, int64_t rank) {
  return *op.Find<std::string>("data_format") == "NCHW" ? 1 : rank - 1;
}

Shape Along(int64_t axis, int64_t size, int64_t rank) {
  Shape shape(rank, 1);
  shape[axis] = size;
  return shape;
}

void Unchanged(Inference& in) { in.Output(in.T(), in.shape(0)); }

Shape ProductShape(Inference& in, int64_t flip_a, int64_t flip_b) {
  const int64_t a = in.rank(0) - 2;
  const int64_t b = in.rank(1) - 2;
  in.Require(a >= 0 && b >= 0, "the inputs must be matrices");
  in.Merge(in.shape(0)[a + 1 - flip_a], in.shape(1)[b + flip_b],
           "the inner dimensions");
  return Joined({in.Broadcast(Part(in.shape(0), 0, a), Part(in.shape(1), 0, b)),
                 {in.shape(0)[a + flip_a], in.shape(1)[b + 1 - flip_b]}});
}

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

Sample Rough(Sample sample) {
  sample.rough = true;
  return sample;
}

void AddSamples(OpDefinition& op, const Samples& more) {
  op.samples = [more, before = op.samples] {
    Samples samples = before();
    samples.insert(samples.end(), more.begin(), more.end());
    return samples;
  };
}

void ChangeSamples(OpDefinition& op,
                   const std::function<void(Sample&)>& change) {
  for (auto* list : {&op.samples, &op.model_samples}) {
    *list = [change, before = *list] {
      Samples samples = before();
      for (Sample& sample : samples) change(sample);
      return samples;
    };
  }
  op.sized = [change, before = op.sized](const Sizes& sizes) {
    Sample sample = before(sizes);
    change(sample);
    return sample;
  };
}

void DeriveSamples(OpDefinition& op, const OpDefinition& from,
                   const std::function<void(Sample&)>& change) {
  op.samples = from.samples;
  op.model_samples = from.model_samples;
  op.sized = from.sized;
  op.size_count = from.size_count;
  ChangeSamples(op, change);
}

Shape OutputShapeOf(const OpDefinition& definition, const Sample& sample) {
  return SignatureOf(definition, sample, kFloat32)->outputs[0].shape;
}

}  // namespace mortise::ops
