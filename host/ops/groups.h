// What the files that define ops share.

#ifndef MORTISE_HOST_OPS_GROUPS_H_
#define MORTISE_HOST_OPS_GROUPS_H_

#include <functional>
#include <string>
#include <vector>

#include "ops/backward.h"
#include "ops/samples.h"

namespace mortise::ops {

using Samples = std::vector<Sample>;

// Each of these is defined in the file of the same name.
OpGroup Elementwise();
OpGroup Functions();
OpGroup Reductions();
OpGroup Layers();
OpGroup Normalisations();
OpGroup Windows();
OpGroup Rearranging();
OpGroup Indexing();
OpGroup Quantisation();
OpGroup Random();
OpGroup Collectives();

// These are parts of the groups above, each in the file of the same name.
using Definitions = std::vector<OpDefinition>;
Definitions Attention();
Definitions Convolutions();
Definitions Pools();
Definitions Resizing();
Definitions Filling();
Definitions Slicing();
Definitions Scattering();

Definitions Together(std::initializer_list<Definitions> parts);

std::vector<DType> WideFloats();  // float32 and float64.
std::vector<DType> Floats();      // Those, float16 and bfloat16.
std::vector<DType> Numbers();     // Those, and every integer.

// These define attributes. The value that Required and FromInputs are given
// serves only to show the attribute's type.
AttributeDefinition Optional(Attribute standard);
AttributeDefinition Required(Attribute of_its_type);
AttributeDefinition FromInputs(Attribute of_its_type);
AttributeDefinition Boolean(const char* name);
// The first choice is the default.
AttributeDefinition Choice(const char* name, std::vector<std::string> choices);
AttributeDefinition DTypeChoice(const std::vector<DType>& choices);
AttributeDefinition RequiredDType(const std::vector<DType>& choices);
AttributeDefinition DataFormat();

// The axis of the channels, in a tensor of `rank`, by the op's `data_format`.
int64_t ChannelAxis(const Op& op, int64_t rank);
// Gives a shape of `rank` that has `size` along one axis, and 1 elsewhere.
Shape Along(int64_t axis, int64_t size, int64_t rank);

// The shape rule of an op whose output has the type of its input.
void Unchanged(Inference& in);
// The shape of the product of the first two inputs, each transposed if its
// number is 1.
Shape ProductShape(Inference& in, int64_t flip_a, int64_t flip_b);

// These describe the inputs of samples. See SampleInput.
SampleInput Any(Shape shape, DType dtype = {});
SampleInput Positive(Shape shape);
SampleInput Below(double bound, Shape shape, DType dtype = kInt32);
SampleInput Listed(Shape shape, std::vector<double> values, DType dtype = {});
// Makes a sample whose inputs have these shapes and any values.
Sample Of(std::initializer_list<Shape> shapes,
          std::vector<Attribute> attributes = {});
Sample With(std::vector<SampleInput> inputs,
            std::vector<Attribute> attributes = {});
// Makes a sample whose data a kernel must refuse.
Sample Refused(std::vector<SampleInput> inputs,
               std::vector<Attribute> attributes = {});
// Gives the samples for an op that takes one input of any shape.
Samples AnyShapes();
// Marks a sample as one on which a gradient cannot be checked.
Sample Rough(Sample sample);

// Adds to an op's small samples.
void AddSamples(OpDefinition& op, const Samples& more);
// Changes each of an op's samples, of all three kinds.
void ChangeSamples(OpDefinition& op,
                   const std::function<void(Sample&)>& change);
// Gives `op` the samples of another, changed.
void DeriveSamples(OpDefinition& op, const OpDefinition& from,
                   const std::function<void(Sample&)>& change);
// The shape of the op's first output for a sample.
Shape OutputShapeOf(const OpDefinition& definition, const Sample& sample);

}  // namespace mortise::ops

#endif  // MORTISE_HOST_OPS_GROUPS_H_
