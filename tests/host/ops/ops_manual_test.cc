// docs/ops.md is made from the definitions, here.

#include "absl/strings/str_join.h"
#include "ops/definitions.h"
#include "support/testing.h"

namespace mortise {
namespace {

constexpr char kPreface[] = R"(# Ops

This page is made from the definitions in `host/ops/`. An op means what TensorFlow's
does, except where it says otherwise. Shapes, axes and paddings are attributes. An axis
may count from the end; a device gets it not negative, and a set of axes ascending.

Bad shapes and attributes, and sizes that overflow, are `INVALID_ARGUMENT` from the
host. What only the data can show, "the kernel refuses": that is `INVALID_ARGUMENT` too,
perhaps at the next read. Any tensor may be empty.

T is the dtype of the inputs and the output. "Floats" are float32, float64, float16 and
bfloat16; "numbers" adds int8, int16, int32, int64 and uint8; and "any" adds bool. An op on
16-bit floats computes and sums in float32, and rounds once. One on narrow integers
computes in int32, and wraps around.

An op in **bold** is a primitive. Every other one has an expansion, which the host runs on a
device that [lacks its kernel](tensors.md#when-a-device-lacks-a-kernel). An op marked † never
reaches a device: the host always makes it of others, or shares its input's memory.
)";

std::string Describe(const AttributeDefinition& attribute) {
  const Op alone{"", {attribute.standard}};
  const std::string& name = attribute.standard.name;
  std::string text = Cat("`", name, "`");
  if (attribute.absent == AttributeDefinition::kRequired) {
    text += " (required)";
  } else if (attribute.absent == AttributeDefinition::kStandard) {
    const std::string call = ToString(alone);
    text = Cat("`", call.substr(1, call.size() - 2), "`");
  }
  if (attribute.choices.size() > 1 && attribute.choices.size() < 8) {
    text += Cat(" or ", absl::StrJoin(attribute.choices.begin() + 1,
                                      attribute.choices.end(), ", "));
  }
  return text;
}

std::string Describe(const std::vector<DType>& dtypes) {
  if (dtypes == AllDTypes()) return "any";
  if (dtypes.size() + 1 == AllDTypes().size()) return "numbers";
  if (dtypes == std::vector{kFloat32, kFloat64, kFloat16, kBFloat16}) {
    return "floats";
  }
  return absl::StrJoin(dtypes, ", ", [](std::string* text, DType dtype) {
    *text += ToString(dtype);
  });
}

std::string Manual() {
  std::string page = kPreface;
  for (const OpGroup* group : OpGroups()) {
    page += Cat("\n## ", group->title, "\n\n", group->preface,
                group->preface.empty() ? "" : "\n\n",
                "| Op | Attributes | T | Gradient | Meaning |\n"
                "|---|---|---|---|---|\n");
    for (const OpDefinition& op : group->ops) {
      std::vector<std::string> attributes;
      for (const auto& each : op.attributes)
        attributes.push_back(Describe(each));
      const char* bold = IsPrimitive(op) ? "**" : "";
      page += Cat("| ", bold, "`", op.name, "(", op.operands, ")`", bold,
                  op.runner == Runner::kKernel ? "" : " †", " | ",
                  absl::StrJoin(attributes, "; "), " | ", Describe(op.dtypes),
                  " | ", op.gradient ? "Yes" : "No", " | ", op.meaning, " |\n");
    }
  }
  return page;
}

TEST(OpsManual, SaysWhatTheDefinitionsDo) {
  Put(Built("ops.md"), Manual());
  EXPECT_TRUE(Get(InSourceTree("docs/ops.md")) == Manual())
      << "cp " << Built("ops.md") << " docs/";
}

}  // namespace
}  // namespace mortise
