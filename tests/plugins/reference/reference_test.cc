#include <cmath>
#include <cstring>
#include <nlohmann/json.hpp>
#include <set>
#include <sstream>

#include "mortise/host/model.h"
#include "ops/samples.h"
#include "support/tensors.h"

namespace mortise {
namespace {

using nlohmann::json;

// make_reference_cases.py describes the format.
const std::vector<json>& Cases() {
  static const auto* const kCases = [] {
    auto* cases = new std::vector<json>;
    for (const char* name : {"reference_cases.jsonl", "model_cases.jsonl"}) {
      std::istringstream lines(
          Get(InSourceTree(Cat("tests/plugins/reference/", name))));
      for (std::string line; std::getline(lines, line);) {
        cases->push_back(json::parse(line));
      }
    }
    return cases;
  }();
  return *kCases;
}

// With `every`, the array has the whole shape, and the listed values first.
Array ParseArray(const std::string& text) {
  std::istringstream words(text);
  std::string dtype;
  std::string sizes;
  std::getline(words >> dtype, sizes, ':');
  TensorType type;
  for (const DType each : AllDTypes()) {
    if (ToString(each) == dtype) type.dtype = each;
  }
  std::replace(sizes.begin(), sizes.end(), ',', ' ');
  std::istringstream dimensions(sizes);
  for (int64_t size = 0; dimensions >> size;) type.shape.push_back(size);
  Array array = Array::Of(type);
  int64_t i = 0;
  for (std::string word; words >> word; ++i) {
    if (type.dtype == kInt64) {
      const int64_t value = std::stoll(word);
      std::memcpy(&array.bytes.at(8 * i), &value, 8);
    } else {
      array.Set(i, std::strtod(word.c_str(), nullptr));
    }
  }
  return array;
}

Op OpOf(const json& given) {
  Op op{given["op"]};
  for (const auto& item : given["attributes"].items()) {
    const json& value = item.value();
    Attribute& attribute = op.attributes.emplace_back(Attribute{item.key(), 0});
    if (value.is_array()) attribute.value = value.get<Integers>();
    if (value.is_string()) attribute.value = value.get<std::string>();
    if (value.is_number_float()) attribute.value = value.get<double>();
    if (value.is_number_integer()) attribute.value = value.get<int64_t>();
  }
  return op;
}

// So many gaps between floats, at the size of the value or at `least_size`.
struct Tolerance {
  double ulps = 0;
  double least_size = 0;
};

// TensorFlow computes in the dtype, and so is the less accurate of the two.
Tolerance ToleranceOf(Accuracy accuracy) {
  if (accuracy == Accuracy::kExact) return {};
  return {8, accuracy == Accuracy::kRounded || accuracy == Accuracy::kSeries
                 ? 0.0
                 : 1.0};
}

testing::AssertionResult Matches(const Tensor& tensor, const std::string& text,
                                 Tolerance tolerance, int64_t every = 1) {
  const Array got = Must(Array::Read(kForever, tensor));
  const Array wanted = ParseArray(text);
  if (got.type != wanted.type) {
    return testing::AssertionFailure() << "got " << ToString(got.type);
  }
  const DType dtype = got.type.dtype;
  const size_t width = dtype.bits / 8;
  // What libm may change in a float32 is lost in rounding to 16 bits.
  const double ulp = dtype == kFloat64 ? 0x1p-52 : 0x1p-23;
  for (int64_t i = 0, count = got.count(); i * every < count; ++i) {
    if (!got.bytes.compare(i * every * width, width, wanted.bytes, i * width,
                           width)) {
      continue;
    }
    const double a = got.Get(i * every);
    const double b = wanted.Get(i);
    const double bound =
        tolerance.ulps * ulp * std::max(std::fabs(b), tolerance.least_size);
    if (IsFloat(dtype) &&
        (std::isnan(b) ? std::isnan(a)
                       : tolerance.ulps > 0 && std::isfinite(b) &&
                             std::fabs(a - b) <= bound)) {
      continue;
    }
    return testing::AssertionFailure()
           << "element " << i * every << " is " << a << ", not " << b;
  }
  return testing::AssertionSuccess();
}

std::vector<const OpDefinition*> OpsWithValues() {
  std::vector<const OpDefinition*> ops;
  for (const OpGroup* group : OpGroups()) {
    for (const OpDefinition& op : group->ops) {
      if (op.runner != Runner::kCollective) ops.push_back(&op);
    }
  }
  return ops;
}

class ReferenceDevice : public testing::Test {
 protected:
  ReferenceDevice() {
    Must(host_.Load(BundledPlugin("reference")));
    Must(host_.SetOption("reference", "fallback", ""));
    place_ = Must(host_.OpenPlace(kForever, "reference:0"));
  }

  Tensor Make(const std::string& text) const {
    return Must(ParseArray(text).CreateOn(kForever, place_));
  }

  absl::StatusOr<Tensor> Run(const Op& op,
                             const std::vector<std::string>& texts) const {
    std::vector<Tensor> inputs;
    for (const std::string& text : texts) inputs.push_back(Make(text));
    return place_.Run(kForever, op, inputs);
  }

  void Check(const json& given) const {
    const Tape tape = Must(Tape::Create());
    std::vector<Tensor> inputs;
    std::vector<Tensor> sources;
    for (const json& text : given["inputs"]) {
      Tensor& input = inputs.emplace_back(Make(text));
      if (!IsFloat(input.type().dtype)) continue;
      sources.push_back(input = Must(tape.Watch(input)));
    }
    const Op op = OpOf(given);
    const json& wanted = given["outputs"];
    const std::vector<Tensor> outputs =
        Must(place_.Execute(kForever, op, inputs, wanted.size()));
    for (size_t i = 0; i < outputs.size(); ++i) {
      EXPECT_TRUE(Matches(outputs[i], wanted[i],
                          ToleranceOf(FindOp(op.name)->accuracy),
                          given.value("every", 1)))
          << "in output " << i << " of " << given;
    }
    if (!given.contains("weights")) return;
    const std::vector<Tensor> gradients = Must(
        tape.Gradient(kForever, outputs[0], sources, Make(given["weights"])));
    for (size_t i = 0; i < gradients.size(); ++i) {
      EXPECT_TRUE(Matches(gradients[i], given["gradients"].at(i), {16, 1}))
          << "in gradient " << i << " of " << given;
    }
  }

  const Host host_ = Must(Host::Create());
  Place place_;
};

TEST_F(ReferenceDevice, GivesTensorFlowsValuesAndGradients) {
  for (const json& given : Cases()) EXPECT_NO_THROW(Check(given)) << given;
}

// Whether an op in this dtype is tested against itself in a wider one.
bool IsTestedByWidening(const OpDefinition& op, DType dtype) {
  return dtype.bits < 32 && dtype != kBool && op.dtypes[0].bits >= 32 &&
         std::none_of(
             op.attributes.begin(), op.attributes.end(),
             [](const auto& each) { return each.standard.name == "dtype"; });
}

TEST_F(ReferenceDevice, ComputesANarrowDTypeAsAWideOneAndThenCasts) {
  std::mt19937_64 random(3);
  for (const OpDefinition* op : OpsWithValues()) {
    for (const DType dtype : op->dtypes) {
      if (!IsTestedByWidening(*op, dtype)) continue;
      for (const Sample& sample : SamplesOf(*op, dtype)) {
        const Signature signature = Must(SignatureOf(*op, sample, dtype));
        const int64_t count = ElementCount(signature.inputs[0].shape);
        // Max of nothing is the one exception, and a long sample adds nothing.
        if (sample.refused || count == 0 ||
            std::max(count, ElementCount(signature.outputs[0].shape)) > 1000) {
          continue;
        }
        const Example example =
            Must(Draw(*op, sample, dtype, Flavor::kSpecial, random));
        OpChain ops(kForever, place_);
        const auto cast = [&](const Tensor& tensor, DType to) {
          return ops("Cast", {tensor}, {{"dtype", ToString(to)}});
        };
        std::vector<Tensor> narrow, wide;
        for (const Array& input : example.inputs) {
          narrow.push_back(Must(input.CreateOn(kForever, place_)));
          wide.push_back(
              input.type.dtype != dtype
                  ? narrow.back()
                  : cast(narrow.back(), IsFloat(dtype) ? kFloat32 : kInt32));
        }
        const auto got = ops.Execute(signature.op, narrow, op->output_count);
        const auto wanted = ops.Execute(signature.op, wide, op->output_count);
        Must(ops.status());
        for (size_t i = 0; i < got.size(); ++i) {
          EXPECT_THAT(ValuesOf(got[i]),
                      testing::Pointwise(
                          testing::NanSensitiveDoubleEq(),
                          ValuesOf(cast(wanted[i], got[i].type().dtype))))
              << ToString(signature.op) << " in " << ToString(dtype);
        }
      }
    }
  }
}

TEST_F(ReferenceDevice, GivesANarrowIntegersOwnEndsForTheExtremesOfNothing) {
  EXPECT_TRUE(Matches(Must(Run({"Max"}, {"int8 0:"})), "int8 : -128", {}));
  EXPECT_TRUE(Matches(Must(Run({"Min"}, {"uint8 0:"})), "uint8 : 255", {}));
}

TEST_F(ReferenceDevice, GivesZerosForAQueryThatSeesNoKey) {
  const std::string two = "float32 1,1,2,1: 3 5";
  EXPECT_TRUE(Matches(Must(Run({"Attention", {{"causal", 1}}},
                               {two, two, two, "bool : 1", "int32 : -1"})),
                      "float32 1,1,2,1: 0 3", {}));
}

TEST_F(ReferenceDevice, HasCasesOfEveryOpInEveryDTypeAndOfEveryGradient) {
  std::set<std::string> covered;
  for (const json& given : Cases()) {
    const std::string op = given["op"];
    if (given.contains("gradients")) covered.insert(op + " gradient");
    for (const char* side : {"inputs", "outputs"}) {
      if (given[side].empty()) continue;
      const std::string first = given[side][0];
      covered.insert(op + " " + first.substr(0, first.find(' ')));
    }
  }
  for (const OpDefinition* op : OpsWithValues()) {
    if (op->accuracy == Accuracy::kDistribution) continue;
    for (const DType dtype : op->dtypes) {
      if (IsTestedByWidening(*op, dtype)) continue;
      EXPECT_EQ(covered.count(Cat(op->name, " ", ToString(dtype))), 1U)
          << op->name << " has no case in " << ToString(dtype);
    }
    EXPECT_TRUE(!op->gradient || covered.contains(op->name + " gradient"))
        << op->name << " has no case of its gradient";
  }
}

// The suite would take a missing kernel for one that falls back.
TEST_F(ReferenceDevice, HasAKernelForEveryOpInEveryDType) {
  std::mt19937_64 random(1);
  for (const OpDefinition* op : OpsWithValues()) {
    if (op->runner != Runner::kKernel) continue;
    for (const DType dtype : op->dtypes) {
      const Sample sample = SamplesOf(*op, dtype).at(0);
      const Example example =
          Must(Draw(*op, sample, dtype, Flavor::kPlain, random));
      std::vector<Tensor> inputs;
      for (const Array& input : example.inputs) {
        inputs.push_back(Must(input.CreateOn(kForever, place_)));
      }
      EXPECT_OK(place_.Execute(kForever, example.signature.op, inputs,
                               op->output_count));
    }
  }
}

// TensorFlow's values again, but not by way of the script.
TEST_F(ReferenceDevice, DrawsTheKnownValuesFromTheSeedOneTwo) {
  const auto draw = [&](const char* op) {
    return Must(Must(Run({op, {{"shape", Integers{5}}}}, {"int64 2: 1 2"}))
                    .Read<float>(kForever));
  };
  EXPECT_THAT(Must(Must(Run({"StatelessSplit"}, {"int32 2: 1 2"}))
                       .Read<int32_t>(kForever)),
              ElementsAre(0x41ec0a2c, 0x679894f1,
                          static_cast<int32_t>(0xebff843e), 0x16148793));
  const std::vector<float> uniform = draw("StatelessRandomUniform");
  EXPECT_EQ(uniform[0], 0.844060421F);
  EXPECT_EQ(uniform[1], 0.192045331F);
  const std::vector<float> normal = draw("StatelessRandomNormal");
  EXPECT_FLOAT_EQ(normal[0], 0.544110119F);
  EXPECT_FLOAT_EQ(normal[1], 0.20738031F);
  EXPECT_FLOAT_EQ(normal[4], -1.30158985F);
  EXPECT_FLOAT_EQ(draw("StatelessTruncatedNormal")[4], 0.168205917F);
}

TEST_F(ReferenceDevice, RefusesBadDataAndNamesIt) {
  const std::string x = "float32 3,2: 1 2 3 4 5 6";
  EXPECT_ERROR(Run({"Div"}, {"int32 : 1", "int32 2: 1 0"}), INVALID_ARGUMENT,
               "Div on reference:0", "element 1 of the divisor");
  EXPECT_ERROR(Run({"Gather"}, {x, "int64 2: 0 4294967296"}), INVALID_ARGUMENT,
               "index 1 is 4294967296", "size 3");
  EXPECT_ERROR(Run({"GatherNd"}, {x, "int32 2: 2 2"}), INVALID_ARGUMENT,
               "index 1 is 2", "size 2");
  EXPECT_ERROR(Run({"Repeat"}, {x, "int32 3: 1 -1 1"}), INVALID_ARGUMENT,
               "count 1 is -1");
  EXPECT_ERROR(Run({"Repeat"}, {x, "int64 : 4611686018427387904"}),
               INVALID_ARGUMENT, "total too large");
  EXPECT_ERROR(Run({"Repeat"}, {x, "int64 : 1152921504606846976"}),
               INVALID_ARGUMENT, "is too large");
  EXPECT_ERROR(Run({"InvertPermutation"}, {"int32 3: 2 0 2"}), INVALID_ARGUMENT,
               "0 and 2 are both 2");
  EXPECT_ERROR(place_.Execute(kForever, {"SparseSoftmaxCrossEntropyWithLogits"},
                              std::vector{Make(x), Make("int32 3: 0 2 1")}, 2),
               INVALID_ARGUMENT, "label 1 is 2", "2 classes");
  const std::string seed = "int32 2: 1 2";
  EXPECT_ERROR(Run({"StatelessMultinomial", {{"num_samples", 1}}},
                   {"float32 2,1: 0 nan", seed}),
               INVALID_ARGUMENT, "row 1 has no finite logit");
  const Attribute two = {"shape", Integers{2}};
  EXPECT_ERROR(Run({"StatelessRandomGamma", {two}}, {"float32 2: 1 0", seed}),
               INVALID_ARGUMENT, "alpha 1 is 0");
  EXPECT_ERROR(Run({"StatelessRandomPoisson", {two}}, {"float32 : 2e9", seed}),
               INVALID_ARGUMENT, "rate 0 is 2e+09");
}

TEST_F(ReferenceDevice, SpendsNoTimeOnTheVastAxesOfAnEmptyTensor) {
  const std::string vast = "float32 1099511627776,0:";
  EXPECT_OK(Run({"Softmax"}, {vast}));
  EXPECT_OK(Run({"MatMul"}, {vast, "float32 0,0:"}));
  EXPECT_OK(Run({"Max", {{"axes", Integers{0}}}}, {vast}));
  EXPECT_OK(Run({"CumSum", {{"axis", 1}}}, {vast}));
  EXPECT_OK(Run({"RmsNorm"}, {vast, "float32 0:"}));
  EXPECT_OK(Run({"Gather", {{"axis", 1}}}, {vast, "int32 0:"}));
  EXPECT_EQ(Must(Run({"Repeat"}, {vast, "int32 : 2"})).type().shape,
            (Shape{int64_t{1} << 41, 0}));
}

TEST_F(ReferenceDevice, ASumKeepsSmallTermsBesideALargeOne) {
  EXPECT_TRUE(Matches(Must(Run({"Sum"}, {"float32 3: 16777216 1 1"})),
                      "float32 : 16777218", {}));
  EXPECT_TRUE(Matches(Must(Run({"Sum"}, {"float64 3: 9007199254740992 1 1"})),
                      "float64 : 9007199254740994", {}));
}

}  // namespace
}  // namespace mortise
