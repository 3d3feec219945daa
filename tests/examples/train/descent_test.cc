// Schedules and optimisers, against the values of make_references.py.

#include <cmath>
#include <nlohmann/json.hpp>

#include "support/testing.h"
#include "training/optimizer.h"
#include "training/schedule.h"

namespace mortise::training {
namespace {

using Json = nlohmann::json;
using ::testing::DoubleNear;
using ::testing::Key;
using ::testing::Pointwise;

Json References() {
  return Json::parse(Get(InSourceTree("tests/examples/train/references.json")));
}

TEST(Schedule, GivesTensorFlowsRates) {
  const Json references = References();
  const std::vector<uint64_t> steps = references["steps"][0];
  ASSERT_EQ(references["schedules"].size(), 20);
  for (const Json& each : references["schedules"]) {
    const std::string recipe = each["recipe"];
    const Schedule schedule = Must(Schedule::Parse(recipe));
    for (size_t i = 0; i < steps.size(); ++i) {
      // TensorFlow works in float32.
      EXPECT_NEAR(schedule(steps[i]), each["rates"][i], 1e-7)
          << recipe << " at step " << steps[i];
    }
  }
}

TEST(Schedule, RestartsOnTheVeryStep) {
  for (const uint64_t growth : {2, 3, 5, 10}) {
    const Schedule schedule = Must(Schedule::Parse(Cat(
        "cosine_restarts:learning_rate=1,first_decay_steps=7,t_mul=", growth)));
    for (uint64_t step = 7; step < 1'000'000'000; step = step * growth + 7) {
      EXPECT_LT(schedule(step - 1), 0.06) << growth << " at " << step;
      EXPECT_EQ(schedule(step), 1) << growth << " at " << step;
    }
  }
}

TEST(Schedule, HasNoiseOfTensorFlowsSize) {
  constexpr int kDraws = 1500;
  const Json references = References();
  for (const Json& each : references["noise"]) {
    const std::string recipe = each["recipe"];
    const double mean = each["mean"];
    const double deviation = each["deviation"];
    const uint64_t step = each["step"];
    const Schedule one_seed = Must(Schedule::Parse(recipe));
    double moments[5] = {};
    for (int i = 0; i < kDraws; ++i) {
      // After decay_steps, which is 20, all steps have one distribution.
      const double rate =
          step > 20 ? one_seed(step + i)
                    : Must(Schedule::Parse(recipe, {{"seed", Cat(i)}}))(step);
      for (const int power : {1, 2, 4}) {
        moments[power] += std::pow((rate - mean) / deviation, power) / kDraws;
      }
    }
    EXPECT_NEAR(moments[1], 0, 0.1) << recipe;
    EXPECT_NEAR(moments[2], 1, 0.15) << recipe;
    EXPECT_NEAR(moments[4], 3, 0.9) << recipe;
  }
}

TEST(Schedule, HasNoiseThatDependsOnSeedAndStepAlone) {
  const auto noisy = [](uint64_t seed) {
    return Must(Schedule::Parse(
        Cat("noisy_linear_cosine:learning_rate=1,decay_steps=9,seed=", seed)));
  };
  const Schedule used = noisy(1);
  const double first = used(3);
  EXPECT_NE(used(4), first);
  EXPECT_EQ(used(3), first);
  EXPECT_EQ(noisy(1)(3), first);
  EXPECT_NE(noisy(2)(3), first);
  EXPECT_NE(noisy(1 + (uint64_t{1} << 32))(3), first);
}

TEST(Schedule, SpellsOutItsParametersAndPrefersThemToDefaults) {
  const Schedule schedule = Must(Schedule::Parse(
      "inverse_time:staircase,decay_rate=5e-1,decay_steps=4",
      {{"learning_rate", "0.30"}, {"decay_steps", "9"}, {"seed", "1"}}));
  EXPECT_EQ(schedule.text(),
            "inverse_time:learning_rate=0.3,decay_steps=4,decay_rate=0.5,"
            "staircase=true");
  EXPECT_EQ(Must(Schedule::Parse(schedule.text())).text(), schedule.text());
  EXPECT_EQ(Must(Schedule::Parse("constant:learning_rate=0.5"))(99), 0.5);
}

TEST(Schedule, RefusesBadParameters) {
  for (const auto& [text, fault] : Parameters{
           {"", "the kinds are constant, exponential"},
           {"cosin:alpha=1", "the kinds are"},
           {"cosine:", "no parameter ''"},
           {"cosine:cycle", "no parameter 'cycle'; it has learning_rate, "},
           {"cosine:alpha=0,alpha=1", "'alpha' is given twice"},
           {"cosine:alpha=1.5", "alpha must be a number from 0 to 1"},
           {"cosine:alpha=0.5x", "not '0.5x'"},
           {"cosine:alpha=\x1b", "not '\\x1b'"},
           {"cosine:decay_steps=0", "whole number of at least 1, not '0'"},
           {"cosine:decay_steps=-3", "decay_steps must be"},
           {"cosine:decay_steps=2.5", "decay_steps must be"},
           {"cosine:decay_steps=99999999999999999999", "decay_steps must be"},
           {"constant:learning_rate=-1", "at least 0, not '-1'"},
           {"constant:learning_rate=nan", "not 'nan'"},
           {"constant:learning_rate=inf", "not 'inf'"},
           {"exponential", "decay_rate is required"},
           {"exponential:decay_rat=1", "no parameter 'decay_rat'"},
           {"inverse_time:decay_rate=-1", "decay_rate must be"},
           {"polynomial:cycle=yes", "cycle must be true or false"},
           {"polynomial:power=-1", "power must be"},
           {"cosine_restarts:first_decay_steps=5,t_mul=0.5", "t_mul must be"},
           {"noisy_linear_cosine:initial_variance=-1", "initial_variance must"},
           {"piecewise_constant:boundaries=1/2,values=1/2", "one more"},
           {"piecewise_constant:boundaries=2/2,values=1/2/3", "must increase"},
           {"piecewise_constant:boundaries=1,values=1/", "each of values"}}) {
    EXPECT_ERROR(
        Schedule::Parse(text, {{"learning_rate", "1"}, {"decay_steps", "5"}}),
        INVALID_ARGUMENT, "schedule '", fault);
  }
}

// Takes the reference's steps on two weights, and gives one's values in turn.
std::vector<std::vector<double>> Descend(const Json& references,
                                         const Optimizer& optimizer,
                                         DType dtype, bool traced) {
  const Host host = NewHost();
  OpChain eager(kForever, Must(host.OpenPlace(kForever, "cpu:0")));
  const auto tensor = [&](const std::vector<double>& values) {
    return eager("Cast", {Replicated(eager, {std::ssize(values)}, values)},
                 {{"dtype", ToString(dtype)}});
  };
  const Tensor start = tensor(references["start"][0]);
  const Variables weights = CreateAll(eager, {{"a", start}, {"b", start}});
  const Variables state = optimizer.NewState(eager, weights);
  const auto step = [&](OpChain& ops, const std::vector<Tensor>& x) {
    optimizer.Apply(ops, weights, state,
                    {{"a", ops("Neg", {x[0]})}, {"b", x[0]}}, x[1]);
    return std::vector<Tensor>();
  };
  const Function function = Must(Function::Trace(
      kForever, host, "step", {start.type(), {dtype}}, 0, step));

  std::vector<std::vector<double>> history;
  for (const Json& update : references["updates"]) {
    const std::vector<Tensor> inputs = {tensor(update["gradient"]),
                                        eager.Scalar(update["rate"], dtype)};
    traced ? eager.Execute({"step"}, inputs, 0) : step(eager, inputs);
    history.push_back(Must(ReadFirstPart<double>(
        eager, eager("Cast", {ReadAll(eager, weights)["b"]},
                     {{"dtype", "float64"}}))));
  }
  return history;
}

TEST(Optimizer, TakesKerassStepsEagerlyAndInATrace) {
  const Json references = References();
  ASSERT_EQ(references["optimizers"].size(), 6);
  for (const Json& each : references["optimizers"]) {
    const std::string recipe = each["recipe"];
    const std::vector<std::vector<double>> wanted = each["weights"];
    const Optimizer optimizer = Must(Optimizer::Parse(recipe));
    for (const DType dtype : {kFloat64, kFloat32}) {
      const auto history = Descend(references, optimizer, dtype, false);
      EXPECT_EQ(history, Descend(references, optimizer, dtype, true));
      const double tolerance =
          each["exact"] && dtype == kFloat64 ? 1e-12 : 2e-5;
      for (size_t i = 0; i < wanted.size(); ++i) {
        EXPECT_THAT(history[i], Pointwise(DoubleNear(tolerance), wanted[i]))
            << recipe << " in " << ToString(dtype) << " at step " << i;
      }
    }
  }
}

TEST(Optimizer, RefusesBadParameters) {
  for (const auto& [text, fault] :
       Parameters{{"rmsprop", "the kinds are sgd and adam"},
                  {"sgd:momentum=1.1", "momentum must be"},
                  {"sgd:beta_1=0.5", "sgd has no parameter 'beta_1'"},
                  {"adam:beta_2=1", "beta_2 must be"},
                  {"adam:epsilon=0", "epsilon must be"}}) {
    EXPECT_ERROR(Optimizer::Parse(text), INVALID_ARGUMENT, "optimizer '",
                 fault);
  }
}

TEST(Optimizer, ChangesNothingIfTheArgumentsDoNotFit) {
  const Place cpu = Must(NewHost().OpenPlace(kForever, "cpu:0"));
  OpChain ops(kForever, cpu);
  const Tensor pair = Replicated<float>(ops, {2}, {1, 2});
  const Tensor one = ops.Scalar(1, kFloat32);
  const Variables weights = CreateAll(ops, {{"a", pair}, {"b", pair}});
  const Optimizer adam = Must(Optimizer::Parse("adam"));
  const Variables state = adam.NewState(ops, weights);
  // Stored checkpoints hold these names.
  EXPECT_THAT(state, ElementsAre(Key("optimizer.beta_1_power"),
                                 Key("optimizer.beta_2_power"),
                                 Key("optimizer.m.a"), Key("optimizer.m.b"),
                                 Key("optimizer.v.a"), Key("optimizer.v.b")));
  const auto apply = [&](const Variables& kept, const Tensors& gradients,
                         const Tensor& rate) {
    OpChain attempt(kForever, cpu);
    adam.Apply(attempt, weights, kept, gradients, rate);
    return attempt.status();
  };
  EXPECT_ERROR(apply(state, {{"a", pair}}, one), INVALID_ARGUMENT,
               "2 weights and 1 gradients");
  EXPECT_ERROR(apply(state, {{"a", pair}, {"c", pair}}, one), INVALID_ARGUMENT,
               "gradient of 'b' is missing");
  EXPECT_ERROR(apply(state, {{"a", pair}, {"b", one}}, one), INVALID_ARGUMENT,
               "'b' is float32[], and must be float32[2]");
  EXPECT_ERROR(apply(state, {{"a", pair}, {"b", pair}}, pair), INVALID_ARGUMENT,
               "'rate' is float32[2]");
  EXPECT_ERROR(apply({}, {{"a", pair}, {"b", pair}}, one), INVALID_ARGUMENT,
               "'optimizer.m.a' is missing");
  EXPECT_THAT(Must(ReadFirstPart<float>(ops, ReadAll(ops, weights)["a"])),
              ElementsAre(1, 2));
}

}  // namespace
}  // namespace mortise::training
