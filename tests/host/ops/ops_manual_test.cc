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

T is the dtype of the inputs and the output. "Floats" are float32 and float64, "numbers"
are those with int32 and int64, and "any" adds bool, float16, bfloat16 and uint8. An op
marked † needs no kernel: the host makes it of others, or shares its input's memory.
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
  std::vector<std::string> names;
  for (const DType dtype : dtypes) names.push_back(ToString(dtype));
  std::string text = absl::StrJoin(names, ", ");
  if (dtypes == AllDTypes()) return "any";
  for (const auto& [list, word] :
       {std::pair("float32, float64, int32, int64", "numbers"),
        std::pair("float32, float64", "floats")}) {
    if (text.starts_with(list)) text.replace(0, std::strlen(list), word);
  }
  return text;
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
      page += Cat("| `", op.name, "(", op.operands, ")`",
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
