// What the files that define ops share.

#ifndef MORTISE_HOST_OPS_GROUPS_H_
#define MORTISE_HOST_OPS_GROUPS_H_

#include <string>
#include <vector>

#include "ops/backward.h"
#include "ops/samples.h"

namespace mortise::ops {

using Samples = std::vector<Sample>;

// Each of these is defined in the file of the same name.
OpGroup Elementwise();
OpGroup Reductions();
OpGroup Layers();
OpGroup Windows();
OpGroup Rearranging();
OpGroup Indexing();
OpGroup Random();
OpGroup Collectives();

std::vector<DType> Floats();   // float32 and float64.
std::vector<DType> Numbers();  // Those, int32 and int64.

// These define attributes. The value that Required and FromInputs are given
// serves only to show the attribute's type.
AttributeDefinition Optional(Attribute standard);
AttributeDefinition Required(Attribute of_its_type);
AttributeDefinition FromInputs(Attribute of_its_type);
AttributeDefinition Boolean(const char* name);
// The first choice is the default.
AttributeDefinition Choice(const char* name, std::vector<std::string> choices);
AttributeDefinition DTypeChoice(const std::vector<DType>& choices);

// The shape rule of an op whose output has the type of its input.
void Unchanged(Inference& in);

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

}  // namespace mortise::ops

#endif  // MORTISE_HOST_OPS_GROUPS_H_
