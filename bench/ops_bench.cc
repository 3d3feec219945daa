// Mortise's side of the rows of devices.py and models.py. What is timed goes
// through the C API, and each call makes its result anew and releases the one
// before.
//
// Usage: ops_bench WORK DEVICE SIZE COUNT

#include <iostream>
#include <map>

#include "mortise/basic_call.h"
#include "mortise/host/model.h"
#include "repeat.h"
#include "training/variables.h"

namespace mortise::bench {
namespace {

template <typename T>
T Must(absl::StatusOr<T> result) {
  if (result.ok()) return *std::move(result);
  std::cerr << result.status().message() << "\n";
  std::exit(1);
}

class Work {
 public:
  Work(std::string_view device, int64_t size, int64_t count)
      : size_(size), count_(count) {
    host_.Discover().IgnoreError();  // OpenPlace says what is missing.
    place_ = Must(host_.OpenPlace(context_, device));
  }

  void Add() const { Time("Add", {Input({}, 0), Input({}, 2)}); }

  void AllReduce() const { Time("AllReduce", {Input({size_}, 0)}); }

  void MatMul() const {
    Time("MatMul", {Input({size_, size_}, 0), Input({size_, size_}, 1)});
  }

  // x + y + y + ...
  void Chain() const {
    const Function function =
        Trace([&](OpChain& ops, const std::vector<Tensor>& x) {
          return std::vector{AddAgain(ops, x[0], x[1])};
        });
    Time("traced", {Input({}, 0), Input({}, 2)});
  }

  // Traces that and its gradient, calls it once, and releases it.
  void Tracing() const {
    const std::vector inputs{Input({}, 0), Input({}, 2)};
    Tensor slope;
    const Timing timing = Repeat(count_, [&] {
      const Function function =
          Trace([&](OpChain& ops, const std::vector<Tensor>& x) {
            const Tape tape = Must(Tape::Create());
            const Tensor y = Must(tape.Watch(x[1]));
            return Must(tape.Gradient(context_, AddAgain(ops, x[0], y), {y}));
          });
      slope = Must(place_.Run(context_, {"traced"}, inputs));
    });
    timing.Report({Digests(slope)[0] / static_cast<double>(size_)});
  }

  // Traces dense layers, calls them once, which compiles them, and releases
  // them. Each layer takes x nearer to one point, so the result does not depend
  // on their number.
  void Compiling() const {
    constexpr int64_t kWidth = 16, kNodesInLayer = 5;
    const std::vector inputs{Input({4, kWidth}, 0)};
    const Tensor weights = Input({kWidth, kWidth}, 1);
    const Tensor bias = Input({kWidth}, 2);
    const Tensor scale =
        Must(place_.Create(context_, {}, std::vector{1.0f / 256}));
    const auto layers = [&](OpChain& ops, std::vector<Tensor> x) {
      const Tensor w = Must(Function::Capture(ops.place(), weights));
      const Tensor b = Must(Function::Capture(ops.place(), bias));
      const Tensor s = Must(Function::Capture(ops.place(), scale));
      for (int64_t i = 0; i < size_ / kNodesInLayer; ++i) {
        const Tensor y = ops("Add", {ops("MatMul", {x[0], w}), x[0]});
        x[0] = ops("Tanh", {ops("Add", {ops("Mul", {y, s}), b})});
      }
      return x;
    };
    Tensor result;
    const Timing timing = Repeat(count_, [&] {
      const Function function = Must(Function::Trace(
          context_, host_, "", {{kFloat32, {4, kWidth}}}, 1, layers));
      result = Must(function.Call(context_, place_, inputs))[0];
    });
    timing.Report(Digests(result));
  }

 private:
  // The number of the first replica in this process.
  int32_t FirstReplica() const {
    OpChain ops(context_, place_);
    return Must(training::ReadFirstPart<int32_t>(ops, ops("DeviceId", {})))[0];
  }

  // Replica r has the pattern `which` + r.
  Tensor Input(const Shape& shape, int64_t which) const {
    const auto make = [&](const Place& place, int64_t number) {
      return Must(
          place.Create(context_, shape, Pattern(ElementCount(shape), number)));
    };
    if (place_.components().empty()) return make(place_, which);
    std::vector<Tensor> parts;
    for (const Place& component : place_.components()) {
      parts.push_back(make(component, which++ + FirstReplica()));
    }
    return Must(place_.Run(context_, {"Pack"}, parts));
  }

  Function Trace(Body body) const {
    return Must(Function::Trace(context_, host_, "traced",
                                {{kFloat32}, {kFloat32}}, 1, body));
  }

  Tensor AddAgain(OpChain& ops, Tensor x, const Tensor& y) const {
    for (int64_t i = 0; i < size_; ++i) x = ops("Add", {x, y});
    return x;
  }

  // One for each replica.
  std::vector<double> Digests(const Tensor& result) const {
    const auto digest = [&](const Tensor& part) {
      return std::vector{Digest(Must(part.Read<float>(context_)))};
    };
    const size_t count = place_.components().size();
    if (count == 0) return digest(result);
    OpChain ops(context_, place_);
    std::vector<Tensor> parts = ops.Execute({"Unpack"}, {result}, count);
    for (Tensor& part : parts) {
      part = Must(part.place().Create(context_, {1}, digest(part)));
    }
    return Must(training::ReadFirstPart<double>(
        ops, ops("AllGather", {ops("Pack", parts)})));
  }

  void Time(const char* name, const std::vector<Tensor>& inputs) const {
    const mortise_runtime* runtime = mortise_host_runtime();
    const mortise_op op{sizeof op, mortise_c_string(name), nullptr, 0};
    std::vector<mortise_tensor*> handles;
    for (const Tensor& input : inputs) handles.push_back(input.get());
    mortise_basic_call status;
    mortise_call* call = mortise_basic_call_init(&status);
    mortise_tensor* result = nullptr;
    const Timing timing = Repeat(count_, [&] {
      runtime->release_tensor(result);
      if (runtime->execute(call, place_.get(), &op, handles.data(),
                           handles.size(), &result, 1) != MORTISE_OK) {
        std::cerr << status.message << "\n";
        std::exit(1);
      }
    });
    const std::vector<double> digests = Digests({runtime, result});
    if (FirstReplica() == 0) timing.Report(digests);
  }

  const Context context_;
  const Host host_ = Must(Host::Create());
  Place place_;
  const int64_t size_;
  const int64_t count_;
};

}  // namespace
}  // namespace mortise::bench

int main(int argc, char** argv) {
  using mortise::bench::Work;
  const std::map<std::string_view, void (Work::*)() const> works = {
      {"add", &Work::Add},         {"all-reduce", &Work::AllReduce},
      {"matmul", &Work::MatMul},   {"chain", &Work::Chain},
      {"tracing", &Work::Tracing}, {"compiling", &Work::Compiling}};
  if (argc != 5 || !works.contains(argv[1])) {
    std::cerr << "usage: ops_bench add|all-reduce|matmul|chain|tracing|"
                 "compiling DEVICE SIZE COUNT\n";
    return 2;
  }
  const Work work(argv[2], std::stoll(argv[3]), std::stoll(argv[4]));
  (work.*works.at(argv[1]))();
}
