#include <cmath>
#include <nlohmann/json.hpp>
#include <sstream>

#include "support/testing.h"

namespace mortise {
namespace {

using nlohmann::json;

template <typename T>
std::vector<T> ValuesOf(const json& tensor) {
  std::istringstream words(tensor["values"].get<std::string>());
  std::vector<T> values;
  for (std::string word; words >> word;) {
    if constexpr (std::is_integral_v<T>) {
      values.push_back(static_cast<T>(std::stoll(word)));
    } else {
      values.push_back(static_cast<T>(std::stod(word)));
    }
  }
  return values;
}

Shape ShapeOf(const json& tensor) {
  return {tensor["shape"].begin(), tensor["shape"].end()};
}

template <typename T>
void Check(const Place& cpu, const json& sample) {
  Op op{sample["op"]};
  for (const auto& item : sample["attributes"].items()) {
    op.attributes.push_back(
        item.value().is_array()
            ? Attribute{item.key(), item.value().get<std::vector<int64_t>>()}
            : Attribute{item.key(), item.value().get<int64_t>()});
  }
  std::vector<Tensor> inputs;
  for (const json& input : sample["inputs"]) {
    inputs.push_back(
        Must(cpu.Create<T>(kForever, ShapeOf(input), ValuesOf<T>(input))));
  }
  const Tensor output = Must(cpu.Run(kForever, op, inputs));
  const std::vector<T> got = Must(output.Read<T>(kForever));
  const std::vector<T> wanted = ValuesOf<T>(sample["output"]);
  EXPECT_TRUE(output.type().shape == ShapeOf(sample["output"]) &&
              std::equal(got.begin(), got.end(), wanted.begin(), wanted.end(),
                         [](T a, T b) {
                           return a == b || (std::isnan(a) && std::isnan(b));
                         }))
      << sample << " gave " << ::testing::PrintToString(got);
}

class Cpu : public ::testing::Test {
 protected:
  const Host host_ = NewHost();
};

TEST_F(Cpu, AgreesWithNumPy) {
  const Place cpu = Must(host_.OpenPlace(kForever, "cpu:0"));
  const json samples =
      json::parse(Get(InSourceTree("tests/plugins/cpu_cases.json")));
  ASSERT_GT(samples.size(), 100U);
  const std::map<std::string, void (*)(const Place&, const json&)> checks = {
      {"float32", Check<float>},
      {"float64", Check<double>},
      {"int32", Check<int32_t>},
      {"int64", Check<int64_t>}};
  for (const json& sample : samples) checks.at(sample["dtype"])(cpu, sample);
}

TEST_F(Cpu, RefusesAnIntegerDivisorOfZero) {
  const Place cpu = Must(host_.OpenPlace(kForever, "cpu:0"));
  const Tensor x = Must(cpu.Create<int64_t>(kForever, {2}, {1, 0}));
  EXPECT_ERROR(cpu.Run(kForever, {"Div"}, {x, x}), INVALID_ARGUMENT,
               "Div on cpu:0", "element 1");
}

TEST_F(Cpu, ASumDoesNotLoseSmallTermsToALargeOne) {
  const Place cpu = Must(host_.OpenPlace(kForever, "cpu:0"));
  const Tensor x = Must(cpu.Create<float>(kForever, {3}, {1 << 24, 1, 1}));
  EXPECT_THAT(Must(Must(cpu.Run(kForever, {"Sum"}, {x})).Read<float>(kForever)),
              ElementsAre((1 << 24) + 2));
}

TEST_F(Cpu, HasAsManyDevicesAsAskedFor) {
  Must(host_.SetOption("cpu", "devices", "0"));
  EXPECT_ERROR(host_.CountDevices(kForever, "cpu"), INVALID_ARGUMENT,
               "from 1 to 1024");
  Must(host_.SetOption("cpu", "devices", "9"));
  EXPECT_OK(host_.OpenPlace(kForever, "cpu:8"));
}

}  // namespace
}  // namespace mortise
