// A fixture for tests of the host's graph, on the device `stepwise`. That has
// the reference's kernels, and a compiler that runs a group node by node.

#ifndef MORTISE_TESTS_HOST_GRAPH_GRAPH_FIXTURE_H_
#define MORTISE_TESTS_HOST_GRAPH_GRAPH_FIXTURE_H_

#include <map>
#include <random>

#include "ops/formula.h"
#include "support/sandbox.h"
#include "support/tensors.h"

namespace mortise {

using Terms = std::vector<Term>;
using TermBody = std::function<Terms(OpChain& ops, const Terms& x)>;
using DeviceOptions = std::map<std::string, std::string>;

// A host of its own, whose validator holds it to the rules of graph.h.
class GraphBench {
 public:
  explicit GraphBench(const DeviceOptions& options = {}, uint64_t flags = 0,
                      const std::string& type = "stepwise")
      : config_(ConfigWith(log)), host(NewHost({}, 0, &config_)), type_(type) {
    if (type != "cpu") Must(host.Load(TestPlugin(type), flags));
    DeviceOptions all = options;
    all.insert(
        {{"validate", "true"}, {"stats", "true"}, {"graph_cache_bytes", "0"}});
    for (const auto& [name, value] : all)
      Must(host.SetOption(type, name, value));
    place = Must(host.OpenPlace(kForever, type + ":0"));
  }
  GraphBench(const GraphBench&) = delete;

  // A counter of the graph's, such as "compiled".
  int64_t Count(std::string_view name) const {
    return host.Counters()[Cat(type_, ":0.graph.", name)];
  }
  int64_t Calls(std::string_view slot) const {
    return host.Counters()[Cat(type_, ".", slot, ".calls")];
  }

  Tensor Of(const Shape& shape, const std::vector<double>& values,
            DType dtype = kFloat32) const {
    Array array = Array::Of({dtype, shape});
    for (int64_t i = 0; i < array.count(); ++i) {
      array.Set(i, values[i % values.size()]);
    }
    return Must(array.CreateOn(kForever, place));
  }
  Tensor Random(const Shape& shape, DType dtype = kFloat32) {
    std::vector<double> values(std::max<int64_t>(ElementCount(shape), 1));
    for (double& value : values) {
      value = std::uniform_real_distribution(-2.0, 2.0)(random_);
    }
    return Of(shape, values, dtype);
  }

  static Tensors Apply(const TermBody& body, OpChain& ops, const Tensors& x) {
    Terms inputs;
    for (const Tensor& each : x) inputs.emplace_back(ops, each);
    const Terms outputs = body(ops, inputs);
    return {outputs.begin(), outputs.end()};
  }
  Tensors Eagerly(const TermBody& body, const Tensors& inputs) const {
    OpChain ops(kForever, place);
    return Apply(body, ops, inputs);
  }
  Function Trace(const std::vector<TensorType>& types, const TermBody& body,
                 size_t output_count = 1) const {
    return Must(Function::Trace(
        kForever, host, "", types, output_count,
        [&](OpChain& ops, const Tensors& x) { return Apply(body, ops, x); }));
  }
  Tensors Call(const Function& function, const Tensors& inputs) const {
    return Must(function.Call(kForever, place, inputs));
  }
  // Traces a body, and calls it once.
  Tensors Run(const Tensors& inputs, const TermBody& body,
              size_t output_count = 1) const {
    return Call(Trace(TypesOf(inputs), body, output_count), inputs);
  }

  LogRecorder log;

 private:
  static mortise_host_config ConfigWith(const LogRecorder& recorder) {
    auto config = NewStruct<mortise_host_config>();
    config.log = recorder.service();
    return config;
  }
  mortise_host_config config_;

 public:
  const Host host;
  Place place;

 private:
  std::string type_;
  std::mt19937_64 random_{1};
};

inline Term Captured(OpChain& ops, const Tensor& tensor) {
  return {ops, ops.Take(Function::Capture(ops.place(), tensor))};
}

}  // namespace mortise

#endif  // MORTISE_TESTS_HOST_GRAPH_GRAPH_FIXTURE_H_
