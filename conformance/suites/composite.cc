// A device made of other devices, reached through the host's runtime.

#include <algorithm>

#include "absl/strings/str_join.h"
#include "case.h"
#include "suites/resources.h"

namespace mortise::conformance {
namespace {

using Floats = std::vector<float>;
using Parts = std::vector<Floats>;  // One for each component.

constexpr Refusal kInvalid{MORTISE_INVALID_ARGUMENT};

std::string Show(const Floats& values) {
  if (values.size() > 8) return Cat(values.size(), " values");
  return Cat("(", absl::StrJoin(values, ", "), ")");
}

// A component may itself be a composite: it then holds replicas.
Tensor Put(const Place& place, const Floats& values) {
  const std::vector<Place> components = place.components();
  if (components.empty()) {
    return Must(place.Create({}, {std::ssize(values)}, values),
                "create_tensor");
  }
  return Must(place.Run({}, {"Replicate"}, {Put(components[0], values)}),
              "Replicate");
}

std::vector<Tensor> Unpack(const Tensor& tensor) {
  const Place place = tensor.place();
  return Must(
      place.Execute({}, {"Unpack"}, {&tensor, 1}, place.components().size()),
      "Unpack", Rule::kPack);
}

Floats Get(const Tensor& tensor) {
  if (!tensor.place().components().empty()) return Get(Unpack(tensor)[0]);
  return Must(tensor.Read<float>({}), "read_tensor");
}

class Group {
 public:
  explicit Group(Trial& trial)
      : place_(Must(trial.host().OpenPlace({}, trial.subject().address),
                    "create")),
        components_(place_.components()) {}

  const Place& place() const { return place_; }
  size_t size() const { return components_.size(); }

  // A tensor on the first piece of hardware.
  Tensor Plain(const Floats& values) const {
    return Must(Hardware().Create({}, {std::ssize(values)}, values),
                "create_tensor");
  }
  Place Hardware() const {
    Place place = place_;
    while (!place.components().empty()) place = place.components()[0];
    return place;
  }

  // Values that differ from one component to the next.
  Parts Distinct(size_t count, int salt = 0) const {
    Parts parts(size(), Floats(count));
    for (size_t i = 0; i < size(); ++i) {
      for (size_t j = 0; j < count; ++j) {
        parts[i][j] = static_cast<float>((i * 3 + j + salt) % 5 + 1);
      }
    }
    return parts;
  }

  std::vector<Tensor> Spread(const Parts& parts) const {
    std::vector<Tensor> tensors;
    for (size_t i = 0; i < size(); ++i) {
      tensors.push_back(Put(components_[i], parts[i]));
    }
    return tensors;
  }

  // Skips the case if the device does not implement the op.
  Tensor Run(const Op& op, const std::vector<Tensor>& inputs) const {
    absl::StatusOr<Tensor> result = place_.Run({}, op, inputs);
    if (absl::IsUnimplemented(result.status())) {
      Skip(Cat("does not implement ", op.name));
    }
    return Must(std::move(result), op.name);
  }
  Tensor Pack(const Parts& parts) const { return Run({"Pack"}, Spread(parts)); }

  void ExpectParts(const Tensor& tensor, const Parts& expected,
                   std::string_view step) const {
    Expect(tensor.place() == place_, Cat("the place after ", step),
           place_.name(), tensor.place().name());
    const std::vector<Tensor> parts = Unpack(tensor);
    for (size_t i = 0; i < size(); ++i) {
      const std::string which = Cat("part ", i, " after ", step);
      Expect(parts[i].place() == components_[i], Cat("the place of ", which),
             components_[i].name(), parts[i].place().name(), Rule::kPack);
      const Floats actual = Get(parts[i]);
      Expect(actual == expected[i], which, Show(expected[i]), Show(actual));
    }
  }

 private:
  Place place_;
  std::vector<Place> components_;
};

void PackAndUnpack(const Group& group) {
  for (const size_t count : {3, 0, 65'537}) {
    const Parts parts = group.Distinct(count);
    group.ExpectParts(group.Pack(parts), parts, "Pack");
  }
}

void PackUneven(const Group& group) {
  Parts parts = group.Distinct(2);
  parts[0].push_back(7);
  const Tensor packed = group.Pack(parts);
  group.ExpectParts(packed, parts, "Pack");
  ExpectBytes(ToString(packed.type()),
              ToString(TensorType{kFloat32, {group.size() > 1 ? -1 : 3}}),
              "the type of the packed tensor");
}

void PackRefuses(const Group& group) {
  const std::vector<Tensor> good = group.Spread(group.Distinct(2));
  const Tensor packed = group.Run({"Pack"}, good);
  const auto refuses = [&](const char* op, const std::vector<Tensor>& inputs,
                           const char* what) {
    ExpectRefusal(group.place().Run({}, {op}, inputs).status(), kInvalid,
                  Cat(op, " of ", what));
  };
  const auto with_first = [&](const Tensor& first) {
    std::vector<Tensor> inputs = good;
    inputs[0] = first;
    return inputs;
  };
  refuses("Pack", std::vector(good.size() + 1, good[0]), "a tensor too many");
  refuses("Pack", {good.begin() + 1, good.end()}, "a tensor too few");
  refuses("Pack", with_first(packed), "a packed tensor");
  refuses("Replicate", {packed}, "a packed tensor");
  ExpectRefusal(group.place()
                    .Execute({}, {"Unpack"}, {good.data(), 1}, good.size())
                    .status(),
                kInvalid, "Unpack of a tensor that is not packed");
  if (group.size() == 1) return;
  const Place hardware = group.Hardware();
  refuses("Pack",
          with_first(Must(hardware.Create<int32_t>({}, {2}, {1, 2}), "create")),
          "two dtypes");
  refuses("Pack",
          with_first(Must(hardware.Create<float>({}, {}, {1}), "create")),
          "two ranks");
}

void Replicate(const Group& group) {
  const Floats values = {1, 2, 3};
  group.ExpectParts(group.Run({"Replicate"}, {group.Plain(values)}),
                    Parts(group.size(), values), "Replicate");
}

float Reduce(const std::string& reduction, float a, float b) {
  if (reduction == "product") return a * b;
  if (reduction == "min") return std::min(a, b);
  return reduction == "max" ? std::max(a, b) : a + b;
}

void AllReduce(const Group& group, const std::string& reduction) {
  const auto divisor =
      static_cast<float>(reduction == "mean" ? group.size() : 1);
  for (const size_t count : {3, 0, 65'537}) {
    const Parts parts = group.Distinct(count);
    Floats expected = parts[0];
    for (size_t j = 0; j < count; ++j) {
      for (size_t i = 1; i < group.size(); ++i) {
        expected[j] = Reduce(reduction, expected[j], parts[i][j]);
      }
      expected[j] /= divisor;
    }
    group.ExpectParts(group.Run({"AllReduce", {{"reduction", reduction}}},
                                {group.Pack(parts)}),
                      Parts(group.size(), expected), "AllReduce");
  }
}

void SameBits(const Group& group) {
  // With three components or more, the order of summation shows in these.
  Parts parts = group.Distinct(1000);
  std::mt19937 random(1);
  for (Floats& part : parts) {
    for (float& value : part) value = 1e6F / static_cast<float>(random() | 1);
  }
  const Tensor packed = group.Pack(parts);
  const Parts first(group.size(), Get(group.Run({"AllReduce"}, {packed})));
  for (int run = 0; run < 10; ++run) {
    group.ExpectParts(group.Run({"AllReduce"}, {packed}), first, "AllReduce");
  }
}

void AddPerComponent(const Group& group, size_t count, int salt) {
  const Parts a = group.Distinct(count, salt);
  const Parts b = group.Distinct(count, salt + 1);
  Parts sums = a;
  for (size_t i = 0; i < group.size(); ++i) {
    for (size_t j = 0; j < count; ++j) sums[i][j] += b[i][j];
  }
  group.ExpectParts(group.Run({"Add"}, {group.Pack(a), group.Pack(b)}), sums,
                    "Add");
}

void SumPerComponent(const Group& group) {
  Parts parts = group.Distinct(3);
  parts[0].push_back(7);
  Parts sums(group.size(), {0});
  for (size_t i = 0; i < group.size(); ++i) {
    for (const float value : parts[i]) sums[i][0] += value;
  }
  group.ExpectParts(group.Run({"Sum"}, {group.Pack(parts)}), sums, "Sum");
}

void OneComponentFails(const Group& group) {
  Parts parts = group.Distinct(2);
  const Tensor even = group.Pack(parts);
  parts.back().push_back(7);
  ExpectRefusal(
      group.place().Run({}, {"Add"}, {even, group.Pack(parts)}).status(),
      kInvalid, "Add of shapes that disagree on the last component");
  AddPerComponent(group, 2, 0);
}

void ExpectAdvice(const absl::Status& status, std::string_view op,
                  std::string_view step) {
  if (status.ok() || MessageOf(status).find(op) == std::string_view::npos) {
    Fail(step, Cat("an error that names ", op), status);
  }
}

void NoImplicitCopyIn(const Group& group) {
  const absl::Status status =
      group.place()
          .Run({}, {"Add"}, {group.Pack(group.Distinct(1)), group.Plain({1})})
          .status();
  ExpectRefusal(status, kInvalid, "Add with an input from elsewhere");
  ExpectAdvice(status, "Replicate", "Add with an input from elsewhere");
}

void NoImplicitCopyOut(const Group& group) {
  ExpectAdvice(group.Pack(group.Distinct(1)).Read<float>({}).status(), "Unpack",
               "reading a packed tensor");
}

// For a device that does not pack, such as one that logs each op.
void WholeTensors(const Group& group) {
  const Tensor input = group.Plain({1, 2});
  const auto packed =
      group.place().Run({}, {"Pack"}, std::vector<Tensor>(group.size(), input));
  if (!absl::IsUnimplemented(packed.status())) Skip("implements Pack");
  const Floats sum =
      Must(group.Run({"Add"}, {input, input}).Read<float>({}), "to_hardware");
  Expect(sum == Floats{2, 4}, "Add", "(2, 4)", Show(sum));
}

void Leaks(Trial& trial) {
  PrepareForLeakCheck(trial);
  // A device that stays open must not gather what its tensors held, either.
  for (const bool stays_open : {false, true}) {
    const auto lasting =
        stays_open ? std::optional<Group>(trial) : std::nullopt;
    ExpectNoLeak([&] {
      const Group group(trial);
      AddPerComponent(group, 100, 0);
      Must(group.place().Synchronize({}), "synchronize");
    });
  }
}

void ExitWithTensors(Trial& trial) {
  const Group group(trial);
  const Tensor packed = group.Pack(group.Distinct(300'000));
  const Tensor sum = group.Run({"Add"}, {packed, packed});
  trial.Exit();
}

}  // namespace

std::vector<Case> CompositeCases() {
  std::vector<Case> cases;
  const auto add = [&](std::string name, Rule rule, std::string sentence,
                       const std::function<void(const Group&)>& run) {
    cases.push_back({std::move(name), rule, std::move(sentence),
                     [run](Trial& trial) { run(Group(trial)); }});
  };
  add("pack/round-trip", Rule::kPack,
      "Unpack gives back what was packed, each part on its component.",
      PackAndUnpack);
  add("pack/uneven", Rule::kPack,
      "Parts may differ in shape, and that dimension then reads as -1.",
      PackUneven);
  add("pack/refusals", Rule::kPack,
      "A wrong count, mixed types or a packed input is INVALID_ARGUMENT.",
      PackRefuses);
  add("pack/replicate", Rule::kPack,
      "Replicate puts a copy on every component.", Replicate);
  for (const char* reduction : {"sum", "product", "min", "max", "mean"}) {
    add(Cat("all-reduce/", reduction), Rule::kAllReduce,
        Cat("Every component gets the ", reduction,
            " of small, empty and long parts."),
        [reduction](const Group& group) { AllReduce(group, reduction); });
  }
  add("all-reduce/same-bits", Rule::kAllReduce,
      "Every component gets the same bits, run after run.", SameBits);
  add("per-component/add", Rule::kPerComponent,
      "Add runs on each component's own parts.", [](const Group& group) {
        for (const size_t count : {3, 0, 65'537}) {
          AddPerComponent(group, count, 0);
        }
      });
  add("per-component/sum", Rule::kPerComponent,
      "Sum, with its default axes, runs on parts of different shapes.",
      SumPerComponent);
  add("per-component/failure", Rule::kPerComponent,
      "One component's error is reported, and the device goes on working.",
      OneComponentFails);
  add("implicit-copy/in", Rule::kNoImplicitCopy,
      "An input from elsewhere is refused, with advice to use Replicate.",
      NoImplicitCopyIn);
  add("implicit-copy/out", Rule::kNoImplicitCopy,
      "Reading a packed tensor is refused, with advice to use Unpack.",
      NoImplicitCopyOut);
  add("unpacked/add", Rule::kKernelValues,
      "A device that does not pack gives the right sum of whole tensors.",
      WholeTensors);
  add("threads/ops", Rule::kAnyThread,
      "Threads that run ops at once each get their own results.",
      [](const Group& group) {
        Concurrently(4, [&](int thread) {
          for (int i = 0; i < 10; ++i) {
            AddPerComponent(group, i % 2 ? 5 : 70'000, thread);
          }
        });
      });
  cases.push_back({"leaks/tensors", Rule::kNoLeak,
                   "Devices and their tensors leave nothing behind.", Leaks});
  cases.push_back({"exit/tensors-held", Rule::kExit,
                   "The process can exit with tensors held.", ExitWithTensors});
  return cases;
}

}  // namespace mortise::conformance
